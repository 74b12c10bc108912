"""The requests that a rendered page makes, which our HTTP downloader makes for it under the crawl's rules."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from cachetools import TLRUCache

from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.http.given_cookies import overridden, with_jar
from crawler.model.download import HttpRequest, Response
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
    # These three take a URL. They return whether robots.txt allows it, the crawl's headers for it without
    # the jar's cookies, and whether its host may be at a private address.
    may_fetch: Callable[[str], bool] = lambda url: True
    headers_for: Callable[[str], Mapping[str, str]] = lambda url: {}
    allow_private: Callable[[str], bool] = lambda url: False
    # Takes a URL, the seconds left and `send`. It waits until the host is due, and then returns `send()`.
    when_due: Callable[[str, float, Callable[[], Response]], Response] = lambda url, seconds, send: send()


class AssetCache:
    """One crawl's scripts and style sheets, so that a site is not asked for them again with every page."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._responses: TLRUCache[tuple[str, str], Response] = TLRUCache(
            CACHE_BYTES, lambda key, response, now: now + _fresh_for(response), getsizeof=_cached_size
        )

    def get(self, request: HttpRequest) -> Response | None:
        with self._lock:
            return self._responses.get(_cache_key(request))

    def put(self, request: HttpRequest, response: Response) -> None:
        if _fresh_for(response) and _cached_size(response) <= CACHE_BYTES:
            with self._lock:
                self._responses[_cache_key(request)] = response


@dataclass(frozen=True)
class Subrequests:
    http: HttpDownloader
    rules: SubrequestRules
    cache: AssetCache

    def fetch(
        self, request: HttpRequest, is_asset: bool, seconds_left: Callable[[], float]
    ) -> Response | None:
        """The response to one of a page's requests, or None if it was refused or failed. This blocks."""

        def send() -> Response:
            if (seconds := seconds_left()) <= 0:
                raise PageError(Reason.TIMEOUT, "the page no longer waits for this request", retryable=True)
            return self.http.fetch(outgoing, seconds)

        try:
            if not self.rules.may_fetch(request.url):
                return None
            if is_asset and (cached := self.cache.get(request)):
                return cached
            outgoing = replace(
                request,
                headers=_merged(request, self.rules.headers_for(request.url)),
                allow_private=self.rules.allow_private(request.url),
                wants=_can_affect_dom,
            )
            response = self.rules.when_due(request.url, seconds_left(), send)
        except PageError:
            return None
        if not response.downloaded and 200 <= response.status < 300:
            return None
        if is_asset:
            self.cache.put(request, response)
        return response


def _merged(request: HttpRequest, crawl_headers: Mapping[str, str]) -> dict[str, str]:
    """The crawl's headers win, except the page's cookies and what its script says it sends or accepts."""
    merged = {name.lower(): value for name, value in request.headers.items()}
    from_crawl = {name.lower(): value for name, value in crawl_headers.items()}
    given = with_jar(from_crawl.pop("cookie", ""), request.jar, request.url, time.time())
    if cookies := overridden(given, merged.get("cookie", "")):
        merged["cookie"] = cookies
    for name, value in from_crawl.items():
        if name not in merged or name not in ("accept", "content-type", "authorization"):
            merged[name] = value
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
