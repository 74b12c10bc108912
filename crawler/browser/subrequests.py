"""The requests that a rendered page makes, which our HTTP downloader makes for it under the crawl's rules."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from crawler.browser.asset_cache import AssetCache
from crawler.browser.broken_urls import BrokenUrls
from crawler.browser.deadline import Deadline
from crawler.errors import PageError
from crawler.http.downloader import HttpDownloader
from crawler.http.given_cookies import overridden, with_jar
from crawler.model.download import HttpRequest, Response
from crawler.reasons import Reason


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
    # Runs before the tab itself sends a form, as into a frame or for the spider's `act`.
    before_form: Callable[[], None] = lambda: None
    # Whether a URL is on a site that the page's chain of redirects has come from.
    leads_back: Callable[[str], bool] = lambda url: False
    # Whether the page gets another try if this one fails. If not, it is better kept incomplete.
    will_retry: bool = False


@dataclass(frozen=True)
class Subrequests:
    http: HttpDownloader
    rules: SubrequestRules
    cache: AssetCache
    broken_urls: BrokenUrls

    def fetch_document(self, request: HttpRequest, timeout: float) -> Response:
        """The page itself. A task's own request has already had its turn, but a login's has not."""
        if request.is_login:
            return self.rules.when_due(request.url, timeout, lambda: self.http.fetch(request))
        document = self.http.fetch(request)
        self.rules.on_document(request, document)
        return document

    def fetch(self, request: HttpRequest, is_asset: bool, deadline: Deadline, timeout: float) -> Response:
        """Make one of a page's requests. Raises PageError if it is refused or fails. This blocks."""

        def send(outgoing: HttpRequest) -> Response:
            waiting_since = time.monotonic()

            def send_now() -> Response:
                deadline.extend_for_turn(waiting_since)
                if deadline.is_cancelled:
                    raise PageError(
                        Reason.TIMEOUT, "the page no longer waits for this request", retryable=True
                    )
                return self.http.fetch(outgoing, timeout)

            return self.rules.when_due(outgoing.url, deadline.seconds_for_turn(), send_now)

        self._check_robots(request.url)
        request = replace(
            request,
            headers=_merged(request, self.rules.headers_for(request.url)),
            allow_private=self.rules.allow_private(request.url),
        )
        response = self.cache.fetch(request, send) if is_asset else send(request)
        if not response.downloaded and 200 <= response.status < 300:
            raise PageError(Reason.DECLINED, f"{response.media_type} is not loaded")
        return response

    def _check_robots(self, url: str) -> None:
        try:
            is_allowed = self.rules.may_fetch(url)
        except PageError as error:
            # A task asks for a robots.txt only once, so a retry of this request would fail in the same way.
            raise PageError(error.reason, error.detail) from None
        if not is_allowed:
            raise PageError(Reason.ROBOTS, "robots.txt forbids it; --ignore-robots overrides that")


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
