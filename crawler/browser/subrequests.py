"""The requests that a rendered page makes, served by our client under the crawl's rules."""

import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.model.cookie import Cookie
from crawler.model.messages import HttpRequest, Response
from crawler.model.urls import host_of
from crawler.reasons import Reason

CACHE_BYTES = 32_000_000
CACHE_SECONDS = 300.0

_UNCACHEABLE = re.compile(r"no-store|no-cache|private")
_MAX_AGE = re.compile(r"max-age=(\d+)", re.ASCII)


@dataclass(frozen=True)
class Visit:
    """What the engine tells the browser about one page.

    The callbacks may block. All but `on_document` run in other threads, several at once. A PageError
    from one of those refuses that request alone; any other exception comes out of `render`.
    """

    # A CSS selector to wait for, in place of an idle network.
    wait_for: str | None = None
    cookies: Sequence[Cookie] = ()
    # Gets the page's own response before any sub-request: the time to free its connection slot.
    on_document: Callable[[Response], None] = lambda response: None
    # Whether robots.txt allows a URL.
    may_fetch: Callable[[str], bool] = lambda url: True
    # The crawl's headers for a URL, without cookies.
    headers_for: Callable[[str], Mapping[str, str]] = lambda url: {}
    # Whether a host may be at a private address.
    allow_private: Callable[[str], bool] = lambda host: False
    # Given a URL, the seconds left and `send`: waits for the host's turn, then returns `send()`.
    in_turn: Callable[[str, float, Callable[[], Response]], Response] = lambda url, seconds, send: send()


class AssetCache:
    """One crawl's scripts and style sheets, so that a site is not asked for them again with every page."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[str, str], tuple[float, Response]] = OrderedDict()
        self._bytes = 0

    def get(self, fetch: HttpRequest) -> Response | None:
        with self._lock:
            expires, response = self._entries.get(_cache_key(fetch), (0.0, None))
        return response if time.monotonic() < expires else None

    def put(self, fetch: HttpRequest, response: Response) -> None:
        if not (seconds := _fresh_for(response)):
            return
        with self._lock:
            if old := self._entries.pop(_cache_key(fetch), None):
                self._bytes -= _weight(old[1])
            self._entries[_cache_key(fetch)] = (time.monotonic() + seconds, response)
            self._bytes += _weight(response)
            while self._bytes > CACHE_BYTES:
                self._bytes -= _weight(self._entries.popitem(last=False)[1][1])


def serve(
    fetch: HttpRequest,
    client: HttpDownloader,
    visit: Visit,
    cache: AssetCache | None,
    seconds_left: Callable[[], float],
) -> Response | None:
    """The response to one of a page's requests, or None if it was refused or failed. Blocks."""

    def send() -> Response:
        if (seconds := seconds_left()) <= 0:
            raise PageError(Reason.TIMEOUT, "the page no longer waits for this request", retryable=True)
        return client.fetch(outgoing, seconds)

    try:
        if not visit.may_fetch(fetch.url):
            return None
        if cache and (cached := cache.get(fetch)):
            return cached
        outgoing = replace(
            fetch,
            headers=_merged(fetch.headers, visit.headers_for(fetch.url)),
            allow_private=visit.allow_private(host_of(fetch.url)),
            wants=_can_shape_the_page,
        )
        response = visit.in_turn(fetch.url, seconds_left(), send)
    except PageError:
        return None
    if not response.downloaded and 200 <= response.status < 300:
        return None
    if cache:
        cache.put(fetch, response)
    return response


def _merged(from_page: Mapping[str, str], from_crawl: Mapping[str, str]) -> dict[str, str]:
    """The crawl's headers win, except where only the page's script knows what it sends or wants."""
    merged = {name.lower(): value for name, value in from_page.items()}
    for name, value in from_crawl.items():
        if name.lower() not in merged or name.lower() not in ("accept", "content-type", "authorization"):
            merged[name.lower()] = value
    return merged


def _can_shape_the_page(media_type: str) -> bool:
    return not media_type.startswith(("audio/", "video/", "font/", "text/event-stream"))


def _cache_key(fetch: HttpRequest) -> tuple[str, str]:
    return fetch.url, fetch.headers.get("origin", "")


def _weight(response: Response) -> int:
    return len(response.body) + sum(map(len, response.headers.values())) + 2000


def _fresh_for(response: Response) -> float:
    headers = response.headers
    control = headers.get("cache-control", "").lower()
    varies = set(headers.get("vary", "").lower().replace(",", " ").split()) - {"accept-encoding", "origin"}
    if response.status != 200 or varies or "set-cookie" in headers or _UNCACHEABLE.search(control):
        return 0.0
    if age := _MAX_AGE.search(control):
        return min(float(age[1]), CACHE_SECONDS)
    # A validator marks a file. Without one, the script may be written afresh for each page.
    return CACHE_SECONDS if "last-modified" in headers or "etag" in headers else 0.0
