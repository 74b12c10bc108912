"""Requests, responses and cookies, to and from the forms of the Chrome DevTools Protocol."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from crawler.http.cookie_files import playwright_cookie, to_latin1
from crawler.http.headers import FRAMING_HEADERS
from crawler.model.cookie import Cookie
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import resolve

# The downloader sets these itself.
_SET_BY_DOWNLOADER = frozenset({"user-agent", "accept-encoding", "host", "connection"})


def to_request(request: Mapping[str, Any]) -> HttpRequest | None:
    """None for a URL that is not http(s). Header names come in lower case."""
    url = resolve(request["url"])
    if url is None:
        return None
    headers = {name.lower(): to_latin1(value) for name, value in request["headers"].items()}
    entries = request.get("postDataEntries")
    body = b"".join(b64decode(entry.get("bytes", "")) for entry in entries) if entries else None
    kept = {name: value for name, value in headers.items() if name not in _SET_BY_DOWNLOADER}
    return HttpRequest(url, request["method"], kept, body)


def fulfilment(response: Response) -> dict[str, Any]:
    """The arguments of Fetch.fulfillRequest."""
    lines = [
        f"{name}: {value}" for name, value in response.headers.items() if name.lower() not in FRAMING_HEADERS
    ]
    return {
        "responseCode": response.status,
        # Chromium refuses a status that it has no phrase of its own for.
        "responsePhrase": "Status",
        "binaryResponseHeaders": b64encode("\0".join(lines).encode("latin-1")).decode(),
        "body": b64encode(response.body).decode(),
    }


def cookie_parameters(cookie: Cookie) -> dict[str, Any]:
    """The arguments of Network.setCookie."""
    return {
        "name": _from_latin1(cookie.name),
        "value": _from_latin1(cookie.value),
        "domain": cookie.domain if cookie.host_only else "." + cookie.domain,
        "path": cookie.path,
        "secure": cookie.secure,
        "httpOnly": cookie.http_only,
        **({} if cookie.expires is None else {"expires": cookie.expires}),
    }


def changed_cookies(
    before: Iterable[Mapping[str, Any]], after: Iterable[Mapping[str, Any]], now: float
) -> list[Cookie]:
    """How Playwright's list of cookies has changed. An expired cookie stands for a deletion."""
    old, new = ({cookie.key: cookie for cookie in map(playwright_cookie, jar)} for jar in (before, after))
    changed = [replace(cookie, created=now) for key, cookie in new.items() if old.get(key) != cookie]
    return changed + [replace(cookie, expires=0.0) for key, cookie in old.items() if key not in new]


def _from_latin1(raw: str) -> str:
    return raw.encode("latin-1", "replace").decode(errors="replace")
