"""The requests of one tab: which of them are served, when they have ended, and the replies to its scripts."""

import asyncio
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

from crawler.browser.subrequests import Subrequests
from crawler.errors import PageError
from crawler.http.cookies import cookie_site, received_cookies
from crawler.http.failures import status_error
from crawler.http.given_cookies import replacement_markers
from crawler.model.download import HttpRequest, Response
from crawler.model.rendering import FAILED_LOAD
from crawler.model.urls import host_of
from crawler.options import MB, Options
from crawler.reasons import Reason

# Chat widgets and trackers hold requests open. One to another site is waited for only this long.
OTHER_SITE_SECONDS = 5.0
# A request that a page has made this often already is polling, which never ends.
POLLING_REPEATS = 3
REQUESTS_AT_ONCE = 6
PICTURES_AT_ONCE = 3
MAX_REQUESTS = 1000
# A page's subrequests may add up to this many times --max-body-mb.
MAX_LOAD_FACTOR = 4

# Chromium's kinds of request. Images and fonts do not affect the DOM, so only a screenshot needs them.
_DATA_KINDS = frozenset({"XHR", "Fetch"})
_PICTURE_KINDS = frozenset({"Image", "Font"})
_CACHED_KINDS = _PICTURE_KINDS | {"Script", "Stylesheet"}
_SERVED_KINDS = _DATA_KINDS | {"Document", "Script", "Stylesheet", "Preflight", "Other"}


class _Pending(NamedTuple):
    url: str
    kind: str
    # When to stop waiting for it.
    until: float


class Traffic:
    def __init__(
        self, page: HttpRequest, document: Response, options: Options, subrequests: Subrequests
    ) -> None:
        self._page, self._options, self._subrequests = page, options, subrequests
        self._kinds = _SERVED_KINDS | _PICTURE_KINDS if page.actions.screenshot else _SERVED_KINDS
        # No request goes on past this time, which the tab moves as its work goes on.
        self.deadline = time.monotonic() + options.timeout - document.seconds
        # Chromium holds the jar, but not the cookies given with --header, nor their markers.
        self.markers = [cookie for cookie in page.jar if cookie.is_marker]
        self._note_replaced_cookies(document)
        self._threads = ThreadPoolExecutor(REQUESTS_AT_ONCE, "crawlery-page")
        # Pictures have threads of their own, so that the page's data does not queue behind them.
        self._picture_threads = ThreadPoolExecutor(PICTURES_AT_ONCE, "crawlery-picture")
        self._counts: Counter[int] = Counter()
        self._bytes = 0
        # The requests that keep the network from being idle, by their numbers.
        self._pending: dict[int, _Pending] = {}
        self._last_activity = time.monotonic()
        self._replies: dict[int, Response] = {}
        self._reply_hashes: set[int] = set()
        # These are about the site's own scripts and data: the first that could not be loaded, and the last
        # one for data, unless a reply has come since.
        self.first_failure: str | None = None
        self.last_failure: str | None = None

    @property
    def replies(self) -> list[Response]:
        return [self._replies[number] for number in sorted(self._replies)]

    @property
    def distinct_replies(self) -> int:
        return len(self._reply_hashes)

    @property
    def is_exhausted(self) -> bool:
        return self._counts.total() >= MAX_REQUESTS

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def pending_urls(self, *, with_pictures: bool = True) -> list[str]:
        now = time.monotonic()
        waited_for = (one for one in self._pending.values() if now < one.until)
        return [one.url for one in waited_for if with_pictures or one.kind not in _PICTURE_KINDS]

    def idle_seconds(self, since: float) -> float:
        """How long no request has been open, counted from `since` at the earliest."""
        if self.pending_urls():
            self._last_activity = time.monotonic()
        return time.monotonic() - max(since, self._last_activity)

    def begin_actions(self) -> None:
        """A request for data that is still open although the page is ready may be one that never ends."""
        self._pending = {number: one for number, one in self._pending.items() if one.kind in _PICTURE_KINDS}
        self.last_failure = None

    def close(self) -> None:
        self.deadline = 0.0
        for threads in (self._threads, self._picture_threads):
            threads.shutdown(wait=False, cancel_futures=True)

    async def answer(self, request: HttpRequest, kind: str) -> Response | PageError:
        """The response, or why the page gets none. Raises PageError if the page itself must fail."""
        is_icon = kind == "Other" and request.headers.get("accept", "").startswith("image/")
        if kind not in self._kinds or is_icon or "sec-purpose" in request.headers:
            return PageError(Reason.DECLINED)
        if self.is_exhausted:
            return PageError(Reason.TOO_LARGE, f"the page has made {MAX_REQUESTS} requests")
        if len(request.url) > self._options.max_url_length:
            return PageError(Reason.URL_TOO_LONG)
        identity = hash((request.url, request.body))
        self._counts[identity] += 1
        number = self._counts.total()
        is_own = cookie_site(host_of(request.url)) == cookie_site(host_of(self._page.url))
        if self._counts[identity] <= POLLING_REPEATS:
            until = math.inf if is_own else time.monotonic() + OTHER_SITE_SECONDS
            self._pending[number] = _Pending(request.url, kind, until)
        result = await self._fetch(request, kind)
        # One that has run out of time stays, so that the error can name it.
        if self.seconds_left() > 0 and number in self._pending:
            del self._pending[number]
            self._last_activity = time.monotonic()
        if is_own and (kind in _DATA_KINDS or kind == "Script"):
            self._note_result(request, kind, result)
        if isinstance(result, Response):
            self._keep(number, request, kind, result)
        return result

    async def _fetch(self, request: HttpRequest, kind: str) -> Response | PageError:
        page, headers = self._page, dict(request.headers)
        if not self._options.referer:
            headers.pop("referer", None)
        request = replace(
            request,
            headers=headers,
            jar=tuple(self.markers),
            wait_for_turn=page.wait_for_turn,
            session=page.session,
            wants=None if kind in _PICTURE_KINDS else _can_affect_dom,
        )
        threads = self._picture_threads if kind in _PICTURE_KINDS else self._threads
        try:
            return await asyncio.get_running_loop().run_in_executor(
                threads, self._subrequests.fetch, request, kind in _CACHED_KINDS, self._request_seconds
            )
        except PageError as error:
            return error

    def _request_seconds(self) -> float:
        return min(self.seconds_left(), self._options.timeout)

    def _note_result(self, request: HttpRequest, kind: str, result: Response | PageError) -> None:
        # Other error statuses are ordinary answers, such as a 404 for the page after the last.
        if isinstance(result, Response) and (result.status == 429 or result.status >= 500):
            result = status_error(result)
        failure = None
        if isinstance(result, PageError) and result.reason != Reason.DECLINED:
            # The query is left out, because it may hold a token.
            failure = f"{FAILED_LOAD}{request.url.partition('?')[0][:200]} ({result.reason})"
        self.first_failure = self.first_failure or failure
        if kind in _DATA_KINDS:
            self.last_failure = failure

    def _keep(self, number: int, request: HttpRequest, kind: str, response: Response) -> None:
        self._note_replaced_cookies(response)
        self._bytes += len(response.body)
        if self._bytes > self._options.max_body_mb * MB * MAX_LOAD_FACTOR:
            raise PageError(
                Reason.TOO_LARGE, f"the page loads more than {MAX_LOAD_FACTOR} times --max-body-mb"
            )
        is_redirect = 300 <= response.status < 400 and "location" in response.headers
        is_preflight = "access-control-request-method" in request.headers
        if kind in _DATA_KINDS and not (is_redirect or is_preflight):
            self._replies[number] = response
            self._reply_hashes.add(hash(response.body))

    def _note_replaced_cookies(self, response: Response) -> None:
        self.markers += replacement_markers(received_cookies(response, time.time()), self._options)


def _can_affect_dom(media_type: str) -> bool:
    return not media_type.startswith(("audio/", "video/", "font/", "text/event-stream"))
