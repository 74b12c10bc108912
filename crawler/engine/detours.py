"""Gates: URLs that renew a session or check cookies, and should then lead back to the wanted page.

Most do so with a redirect, which needs nothing from here. Some use a refresh. Others remember only one page
for each session, so when several requests pass at once, all but one are led to the wrong page.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from crawler.engine.redirects import PERMANENT_STATUSES, hop_id_after
from crawler.http.media import is_html
from crawler.model.download import Download, Response
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import path_of
from crawler.options import Options
from crawler.parsing.links import link_target, refresh_url
from crawler.parsing.page import Page

# A page that waits longer than five seconds is meant to be read.
_SHORT_DELAY = re.compile(r"\s*[0-5](?!\d)")
# A gate's page is short, so this much of a body is enough to rule out most pages without parsing them.
_HEAD_BYTES = 8192


def refresh_as_redirect(queued: QueuedRequest, download: Download, options: Options) -> Response | None:
    """A redirect to stand for a page that, after a cookie was set, refreshes to a URL of its own chain.

    A link to that URL would be dropped as seen. If the page comes a second time, it is taken as it is.
    """
    response = download.response
    if not (response and (queued.chain_set_cookie or download.cookie_names) and _is_plain_get(queued)):
        return None
    for target in _refresh_targets(response, options):
        if (*queued.chain, queued.url).count(target) == 1 and queued.url not in queued.chain:
            headers = response.headers.copy()
            headers["Location"] = target
            return replace(response, status=302, headers=headers)
    return None


def _refresh_targets(response: Response, options: Options) -> Iterator[str]:
    """Where each quick refresh leads. One that names no URL loads the same page again."""
    if _SHORT_DELAY.match(response.headers.get("Refresh", "")):
        yield refresh_url(response.headers, response.url) or response.url
    if is_html(response.media_type) and b"refresh" in response.body[:_HEAD_BYTES].lower():
        page = Page(response, options)
        for meta in page.tree.css('meta[http-equiv="refresh" i]'):
            if _SHORT_DELAY.match(meta.attrs.sget("content")) and (
                url := page.resolve(link_target(meta) or "")
            ):
                yield url


def second_try(gate: QueuedRequest, status: int, hop: QueuedRequest) -> QueuedRequest | None:
    """The chain's first request again, if this redirect may be a gate that has lost track of it.

    The frontier accepts it only if the gate leads to a page that another request has asked for.
    """
    if not gate.chain_id or status in PERMANENT_STATUSES or not _is_plain_get(gate):
        return None
    first = gate.chain[0]
    # The chain has been back to its first URL, or is a second try itself.
    if first in (*hop.chain[1:], hop.url):
        return None
    # A gate whose URL names the page cannot mistake it for another.
    if re.search(re.escape(unquote(path_of(first)).rstrip("/")) + r"(?![\w-])", unquote(path_of(gate.url))):
        return None
    id = hop_id_after(hop.id)
    return replace(hop, url=first, chain=(first,), chain_set_cookie=True, hop_id=id, chain_id=id)


def _is_plain_get(queued: QueuedRequest) -> bool:
    return queued.chain_method == queued.request.method == "GET" and not queued.is_sitemap
