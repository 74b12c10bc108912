"""The requests that a rendered page makes, which our HTTP downloader makes for it under the crawl's rules."""

import re
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.model.cookie import Cookie
from crawler.model.download import HttpRequest, Response
from crawler.options import Options
from crawler.reasons import Reason

CACHE_BYTES = 32_000_000
CACHE_SECONDS = 300.0

_UNCACHEABLE = re.compile(r"no-store|no-cache|private")
_MAX_AGE = re.compile(r"max-age=(\d+)", re.ASCII)


@dataclass(frozen=True)
class SubrequestRules:
    """The callbacks through which the engine applies a crawl's rules to what a page loads.

    They may block. All but `on_document` run in other threads, several at once. A PageError from one of those
    refuses that request alone. Any other exception ends the rendering, and is raised to its caller.
    """

    # Gets the page's own request and response, before any subrequest is made.
    on_document: Callable[[HttpRequest, Response], None] = lambda request, response: None
    # Each of these three takes a URL: whether robots.txt allows it, the crawl's headers for it without
    # cookies, and whether its host may be at a private address.
    may_fetch: Callable[[str], bool] = lambda url: True
    headers_for: Callable[[str], Mapping[str, str]] = lambda url: {}
    allow_private: Callable[[str], bool] = lambda url: False
    # Takes a URL, the seconds left and `send`. It waits until the host is due, and then returns `send()`.
    when_due: Callable[[str, float, Callable[[], Response]], Response] = lambda url, seconds, send: send()


class AssetCache:
    """One crawl's scripts and style sheets, so that a site is not asked for them again with every page."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[tuple[str, str], tuple[float, Response]] = OrderedDict()
        self._bytes = 0

    def get(self, request: HttpRequest) -> Response | None:
        with self._lock:
            expires, response = self._entries.get(_cache_key(request), (0.0, None))
        return response if time.monotonic() < expires else None

    def put(self, request: HttpRequest, response: Response) -> None:
        if not (seconds := _fresh_for(response)):
            return
        with self._lock:
            if old := self._entries.pop(_cache_key(request), None):
                self._bytes -= _cached_size(old[1])
            self._entries[_cache_key(request)] = (time.monotonic() + seconds, response)
            self._bytes += _cached_size(response)
            while self._bytes > CACHE_BYTES:
                self._bytes -= _cached_size(self._entries.popitem(last=False)[1][1])


@dataclass(frozen=True)
class RenderJob:
    """One page to render: its response, and all that is needed to load the rest of it."""

    document: Response
    jar: Sequence[Cookie]
    # A CSS selector to wait for, in place of an idle network.
    wait_for: str | None
    http: HttpDownloader
    options: Options
    rules: SubrequestRules
    cache: AssetCache


def serve(
    request: HttpRequest,
    http: HttpDownloader,
    rules: SubrequestRules,
    cache: AssetCache | None,
    seconds_left: Callable[[], float],
) -> Response | None:
    """The response to one of a page's requests, or None if it was refused or failed. This blocks."""

    def send() -> Response:
        if (seconds := seconds_left()) <= 0:
            raise PageError(Reason.TIMEOUT, "the page no longer waits for this request", retryable=True)
        return http.fetch(outgoing, seconds)

    try:
        if not rules.may_fetch(request.url):
            return None
        if cache and (cached := cache.get(request)):
            return cached
        outgoing = replace(
            request,
            headers=_merged(request.headers, rules.headers_for(request.url)),
            allow_private=rules.allow_private(request.url),
            wants=_can_affect_dom,
        )
        response = rules.when_due(request.url, seconds_left(), send)
    except PageError:
        return None
    if not response.downloaded and 200 <= response.status < 300:
        return None
    if cache:
        cache.put(request, response)
    return response


def _merged(from_page: Mapping[str, str], from_crawl: Mapping[str, str]) -> dict[str, str]:
    """The crawl's headers win, except those by which the page's script says what it sends or accepts."""
    merged = {name.lower(): value for name, value in from_page.items()}
    for name, value in from_crawl.items():
        if name.lower() not in merged or name.lower() not in ("accept", "content-type", "authorization"):
            merged[name.lower()] = value
    return merged


def _can_affect_dom(media_type: str) -> bool:
    return not media_type.startswith(("audio/", "video/", "font/", "text/event-stream"))


def _cache_key(request: HttpRequest) -> tuple[str, str]:
    return request.url, request.headers.get("origin", "")


def _cached_size(response: Response) -> int:
    return len(response.body) + sum(map(len, response.headers.values())) + 2000


def _fresh_for(response: Response) -> float:
    headers = response.headers
    control = headers.get("cache-control", "").lower()
    varies = set(headers.get("vary", "").lower().replace(",", " ").split()) - {"accept-encoding", "origin"}
    if response.status != 200 or varies or "set-cookie" in headers or _UNCACHEABLE.search(control):
        return 0.0
    if age := _MAX_AGE.search(control):
        return min(float(age[1]), CACHE_SECONDS)
    # A validator suggests a static file. Without one, the script may be generated afresh for each page.
    return CACHE_SECONDS if "last-modified" in headers or "etag" in headers else 0.0
