"""Rendering the console's pages, and the answers to its forms."""

import json
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode

from markupsafe import Markup
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response

from crawler.model.item import is_empty
from crawler.report.templating import BASE_STYLE, make_environment
from crawler.server.console import columns, wording
from crawler.server.console.word_diff import word_diff
from crawler.server.sessions import CSRF_HEADER, SESSION_COOKIE, csrf_token
from crawler.service.console.values import as_number, as_text
from crawler.version import VERSION
from crawler.wording import truncate

_FOLDER = Path(__file__).parent
STATIC_FILES = {file.name: file.read_bytes() for file in (_FOLDER / "static").iterdir()}
STATIC_FILES["console.css"] = BASE_STYLE.encode() + STATIC_FILES["console.css"]
_STATIC_VERSION = sha256(b"".join(STATIC_FILES[name] for name in sorted(STATIC_FILES))).hexdigest()[:12]
# A page for a browser that is not signed in cannot load a style sheet, so it holds one.
_STYLE = STATIC_FILES["console.css"].decode()
_STYLE_HASH = b64encode(sha256(_STYLE.encode()).digest()).decode()

_PAGE_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{_STYLE_HASH}'; "
        "img-src 'self' data:; connect-src 'self'; frame-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Under "no-referrer", a browser would not name the origin of the form that signs in.
    "Referrer-Policy": "same-origin",
    "X-DNS-Prefetch-Control": "off",
}
_MESSAGE_COOKIE, _MAX_MESSAGE_LENGTH = "crawlery_message", 600
_API_PATHS = ("/api/", "/v2/", "/mcp", "/openapi.json", "/health")


def path_to(*parts: object, **query: object) -> str:
    """A parameter that is None or empty is left out."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    path = "/" + "/".join(quote(str(part), safe="", errors="replace") for part in parts)
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


_ENVIRONMENT = make_environment(_FOLDER / "templates")
_ENVIRONMENT.filters |= {
    "plain": wording.plain,
    "reason": wording.reason_in_words,
    "selector": wording.selector_in_words,
    "text": as_text,
}
_ENVIRONMENT.tests |= {
    "empty": is_empty,
    "saved_file": columns.is_saved_file,
    "amount": lambda value: not isinstance(value, str) and as_number(value) is not None,
}
_ENVIRONMENT.globals |= {
    "columns_of": columns.columns_of,
    "inline_style": Markup(_STYLE),
    "label_of": wording.label_of,
    "path": path_to,
    "pictures_in": columns.pictures_in,
    "plain": wording.plain,
    "reason_in_words": wording.reason_in_words,
    "static": lambda name: path_to("static", name, v=_STATIC_VERSION),
    "version": VERSION,
    "word_diff": word_diff,
}


def is_htmx(request: HTTPConnection) -> bool:
    return "HX-Request" in request.headers


def wants_page(request: HTTPConnection) -> bool:
    is_browser = is_htmx(request) or "text/html" in request.headers.get("Accept", "")
    return is_browser and not request.scope["path"].startswith(_API_PATHS)


def render(request: HTTPConnection, template: str, status: int = 200, /, **values: Any) -> Response:
    keys, state = request.app.state.keys, request.scope.get("state", {})
    message = None if is_htmx(request) else request.cookies.get(_MESSAGE_COOKIE)

    def here(**changes: object) -> str:
        """This page's own URL, with some parameters changed."""
        return path_to(*request.scope["path"].split("/")[1:], **{**request.query_params} | changes)

    html = _ENVIRONMENT.get_template(template).render(
        user=state.get("caller"),
        warnings=state.get("warnings", ()),
        message=unquote(message) if message else None,
        has_session=SESSION_COOKIE in request.cookies,
        csrf_headers=json.dumps({CSRF_HEADER: csrf_token(request, keys)}),
        here=here,
        is_run_chosen="run" in request.query_params,
        picture_path=lambda url: path_to("picture", url=url, signature=keys.signature("picture", url)),
        **values,
    )
    response = HTMLResponse(html, status, _PAGE_HEADERS)
    if message:
        response.delete_cookie(_MESSAGE_COOKIE)
    return response


def go_to(request: HTTPConnection, path: str, message: str | None = None) -> Response:
    """The answer to a form that has worked. The next page shows the message, and the call's warnings."""
    response = Response(headers={"HX-Redirect": path}) if is_htmx(request) else RedirectResponse(path, 303)
    warnings = request.scope.get("state", {}).get("warnings", ())
    if text := " ".join([*filter(None, [message]), *map(wording.plain, warnings)]):
        value = quote(truncate(text, _MAX_MESSAGE_LENGTH), safe="", errors="replace")
        response.set_cookie(_MESSAGE_COOKIE, value, max_age=60, httponly=True, samesite="strict")
    return response


def error_page(request: HTTPConnection, status: int, message: str, field: str | None = None) -> Response:
    if status == 401:
        return go_to(request, path_to("sign-in", next=None if is_htmx(request) else _target_of(request)))
    text = truncate(wording.plain(message), _MAX_MESSAGE_LENGTH)
    if not is_htmx(request):
        return render(request, "error.html", status, code=status, problem=text)
    # The status is 200 because a browser logs any error status, and a mistake in a form is no fault.
    event = {"problem": {"message": text, "field": field or wording.option_named_in(message)}}
    return Response(headers={"HX-Trigger": json.dumps(event), "HX-Reswap": "none"})


def _target_of(request: HTTPConnection) -> str | None:
    target = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    return None if target == "/" else target
