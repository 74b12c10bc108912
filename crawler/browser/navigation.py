"""What happens when a tab's main frame asks for a document: the page itself, or another that it leads to."""

import re
from dataclasses import replace

from urllib3 import HTTPHeaderDict

from crawler.http.headers import FRAMING_HEADERS
from crawler.model.decoding import decode
from crawler.model.download import HttpRequest, Rendering, Response
from crawler.model.rendering import PostedForm
from crawler.parsing.html import xhtml

# Chromium's reasons for the navigations that count as redirects.
SCRIPTED_NAVIGATIONS = frozenset(
    {"scriptInitiated", "reload", "anchorClick", "formSubmissionGet", "formSubmissionPost"}
)

_FORM_HEADERS = ("content-type", "origin")
_CLOSED_SHADOW_ROOT = re.compile(
    rb"""(<template\s[^<>]{0,500}?shadowrootmode\s*=\s*["']?)closed""", re.IGNORECASE
)


def for_chromium(document: Response) -> Response:
    """The page's document, changed so that it reads the same whether it is rendered or not."""
    text, encoding = decode(document.body, document.headers.get("content-type"))
    body = document.body
    if document.media_type != "text/html":
        # Given XHTML as XML, Chromium would drop all that follows the first mistake.
        body, encoding = xhtml.as_html(text).encode(errors="replace"), "utf-8"
    headers = with_content_type(document.headers, f"text/html; charset={encoding}")
    headers.discard("content-disposition")
    # No script can read a closed shadow root, although this one is there in the markup for anyone to see.
    body = _CLOSED_SHADOW_ROOT.sub(rb"\1open", body)
    return replace(document, status=200, headers=headers, body=body, media_type="text/html")


def script_redirect(document: Response, request: HttpRequest, fragment: str) -> Response:
    """A script that leaves the page is a redirect, whose target must pass the engine's checks.

    A posted form goes with the redirect. It thus becomes a request of its own, which gets the cookies of its
    target's site and is retried only as a form may be.
    """
    headers, referer = HTTPHeaderDict(Location=request.url + fragment), request.headers.get("referer", "")
    redirect = replace(document, status=302, headers=headers, body=b"", script_referer=referer)
    if request.method == "GET":
        return redirect
    kept = {name.title(): request.headers[name] for name in _FORM_HEADERS if name in request.headers}
    return replace(redirect, rendering=Rendering(form=PostedForm(kept, request.body or b"")))


def stay_on_page(request: HttpRequest) -> Response:
    """204 tells a browser to stay where it is."""
    return Response(request.url, 204, HTTPHeaderDict(), b"", "")


def with_content_type(headers: HTTPHeaderDict, content_type: str) -> HTTPHeaderDict:
    changed = headers.copy()
    for name in FRAMING_HEADERS:
        changed.discard(name)
    changed["Content-Type"] = content_type
    return changed
