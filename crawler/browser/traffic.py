"""The requests of one tab: which of them are served, when they have ended, and the replies to its scripts."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from urllib3 import HTTPHeaderDict

from crawler.browser.deadline import Deadline
from crawler.browser.failed_loads import FailedLoad, FailedLoads
from crawler.browser.forms import may_have_been_processed
from crawler.browser.polling import Polling, identity_of
from crawler.browser.subrequests import Subrequests
from crawler.errors import PageError
from crawler.http.cookies import cookie_site, received_cookies
from crawler.http.failures import status_error
from crawler.http.given_cookies import replacement_markers
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import host_of
from crawler.options import MB, Options
from crawler.reasons import Reason

# Chat widgets and trackers hold requests open, so another site gets only this share of --timeout.
OTHER_SITE_SHARE = 0.5
# Once a page's time is up, a request counts as hanging if it has been open for this share of --timeout.
HANGING_SHARE = 0.1
# The wait for a URL that has only ever failed in this crawl.
BROKEN_URL_SECONDS = 3.0
# These two are for each host, so that one that hangs holds up no other.
REQUESTS_AT_ONCE = 6
PICTURES_AT_ONCE = 3
# This holds while a page loads, and afresh for each click or scroll.
MAX_REQUESTS = 5000
# A page's subrequests may add up to this many times --max-body-mb.
MAX_LOAD_FACTOR = 4

_CHECK_SECONDS = 0.1
# One transparent pixel.
_BLANK_GIF = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\0\0\0!\xf9\4\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"

# Chromium's kinds of request. Images and fonts do not affect the DOM, so only a screenshot needs them.
_DATA_KINDS = frozenset({"XHR", "Fetch"})
_PICTURE_KINDS = frozenset({"Image", "Font"})
_CACHED_KINDS = _PICTURE_KINDS | {"Script", "Stylesheet"}
_SERVED_KINDS = _DATA_KINDS | {"Document", "Script", "Stylesheet", "Preflight", "Other"}
# Without one of these, the page may lack some of its content.
_CONTENT_KINDS = _DATA_KINDS | {"Script", "Document"}


@dataclass(eq=False)
class _Call:
    """One request of the page, with all its tries."""

    request: HttpRequest
    kind: str
    is_own: bool
    # Whether its URL has only ever failed in this crawl.
    is_broken: bool
    started_at: float
    is_abandoned: bool = False
    has_spent_retries: bool = False


class Traffic:
    def __init__(
        self, page: HttpRequest, document: Response, options: Options, subrequests: Subrequests
    ) -> None:
        self._page, self._options, self._subrequests = page, options, subrequests
        self._kinds = _SERVED_KINDS | _PICTURE_KINDS if page.actions.screenshot else _SERVED_KINDS
        # The tab restarts this for each part of its work.
        self.deadline = Deadline(options.timeout - document.seconds, extra_for_turns=options.action_timeout)
        # Chromium holds the jar, but not the cookies given with --header, nor their markers.
        self.markers = [cookie for cookie in page.jar if cookie.is_marker]
        self._note_replaced_cookies(document)
        # By host, and by whether they are for pictures, so that the page's data does not queue behind those.
        self._threads: dict[tuple[str, bool], ThreadPoolExecutor] = {}
        self._polling = Polling()
        self._requests = self._requests_in_step = self._bytes = 0
        # The requests that keep the network from being idle.
        self._pending: list[_Call] = []
        self._last_activity = time.monotonic()
        self._last_answer_of_host: dict[str, float] = {}
        self._replies: dict[int, Response] = {}
        self._reply_hashes: set[int] = set()
        self.failures = FailedLoads()
        # Whether any request has run out of time, or has been refused for the limit on their number.
        self.has_timed_out = self.is_exhausted = False
        # Why the site's last request for data failed, unless a reply has come since.
        self.last_failure: str | None = None
        # How many forms the site may have processed.
        self.forms_sent = 0

    @property
    def replies(self) -> list[Response]:
        return [self._replies[number] for number in sorted(self._replies)]

    @property
    def distinct_replies(self) -> int:
        return len(self._reply_hashes)

    def pending_urls(self, *, with_pictures: bool = True) -> list[str]:
        calls = (call for call in self._pending if with_pictures or call.kind not in _PICTURE_KINDS)
        return [call.request.url for call in calls]

    def idle_seconds(self, since: float) -> float:
        """How long no request has been open, counted from `since` at the earliest."""
        return 0.0 if self._pending else time.monotonic() - max(since, self._last_activity)

    def begin_actions(self) -> None:
        """A request for data that is still open although the page is ready may be one that never ends."""
        self._pending = [call for call in self._pending if call.kind in _PICTURE_KINDS]
        self.last_failure = None

    def begin_step(self) -> None:
        self._polling.begin_step()
        self._requests_in_step = 0

    def abandon_hanging(self) -> None:
        """Fail the requests that have been open for long, so that the page goes on without them."""
        started_before = time.monotonic() - self._options.timeout * HANGING_SHARE
        for call in [call for call in self._pending if call.started_at < started_before]:
            call.is_abandoned = True
            self._finish(call, PageError(Reason.TIMEOUT, retryable=True))

    def note_blocked(self, url: str, why: str) -> None:
        self.failures.add(url, FailedLoad(url, why, self._is_own(url)))

    def close(self) -> None:
        self.deadline.is_cancelled = True
        for threads in self._threads.values():
            threads.shutdown(wait=False, cancel_futures=True)

    async def answer(self, request: HttpRequest, kind: str) -> Response | PageError:
        """The response, or why the page gets none. Raises PageError if the page itself must fail."""
        if kind == "Image" and kind not in self._kinds:
            return _blank_image(request.url)
        if refusal := self._refusal(request, kind):
            return refusal
        self._requests += 1
        self._requests_in_step += 1
        number, is_own = self._requests, self._is_own(request.url)
        is_broken = self._subrequests.broken_urls.is_broken(request.url, is_own)
        call = _Call(request, kind, is_own, is_broken, time.monotonic())
        if not self._polling.note(identity_of(request)):
            self._pending.append(call)
        if kind == "Document" and request.method != "GET":
            result = await self._send_form(call)
        else:
            result = await self._fetch_with_retries(call)
        self._finish(call, result)
        if isinstance(result, Response):
            self._keep(number, request, kind, result)
        return result

    def _is_own(self, url: str) -> bool:
        return cookie_site(host_of(url)) == cookie_site(host_of(self._page.url))

    def _refusal(self, request: HttpRequest, kind: str) -> PageError | None:
        accepts = request.headers.get("accept", "")
        if kind == "EventSource" or (kind in _DATA_KINDS and accepts == "text/event-stream"):
            self.note_blocked(request.url, "event streams are blocked")
            return PageError(Reason.DECLINED)
        is_icon = kind == "Other" and accepts.startswith("image/")
        if kind not in self._kinds or is_icon or "sec-purpose" in request.headers:
            return PageError(Reason.DECLINED)
        if self._requests_in_step >= MAX_REQUESTS:
            self.is_exhausted = True
            return PageError(Reason.TOO_LARGE, f"the page has made {MAX_REQUESTS} requests")
        return None

    async def _send_form(self, call: _Call) -> Response | PageError:
        await asyncio.to_thread(self._subrequests.rules.before_form)
        self.forms_sent += 1
        result = await self._fetch(call)
        self.forms_sent -= not may_have_been_processed(result)
        return result

    async def _fetch_with_retries(self, call: _Call) -> Response | PageError:
        for failures in range(self._options.retries):
            result = await self._fetch(call)
            backoff = self._options.backoff(failures)
            if not self._is_worth_retrying(call, result) or backoff >= self._seconds_left(call):
                return result
            await asyncio.sleep(backoff)
        result = await self._fetch(call)
        call.has_spent_retries = self._is_worth_retrying(call, result)
        return result

    def _is_worth_retrying(self, call: _Call, result: Response | PageError) -> bool:
        error = _error_in(result)
        is_safe = call.request.method in ("GET", "HEAD", "OPTIONS") or not may_have_been_processed(result)
        return bool(error and error.retryable) and is_safe and call in self._pending and not call.is_broken

    async def _fetch(self, call: _Call) -> Response | PageError:
        page, headers, is_picture = self._page, dict(call.request.headers), call.kind in _PICTURE_KINDS
        if not self._options.referer:
            headers.pop("referer", None)
        request = replace(
            call.request,
            headers=headers,
            jar=tuple(self.markers),
            wait_for_turn=page.wait_for_turn,
            session=page.session,
            wants=None if is_picture else _can_affect_dom,
        )
        fetching = asyncio.get_running_loop().run_in_executor(
            self._threads_for(host_of(request.url), is_picture),
            self._subrequests.fetch,
            request,
            call.kind in _CACHED_KINDS,
            self.deadline,
            self._patience(call),
        )
        try:
            while not fetching.done():
                if call.is_abandoned or (not call.is_own and self._seconds_left(call) <= 0):
                    return PageError(Reason.TIMEOUT, retryable=True)
                await asyncio.wait([fetching], timeout=_CHECK_SECONDS)
            return fetching.result()
        except PageError as error:
            return error
        finally:
            fetching.cancel()

    def _threads_for(self, host: str, is_picture: bool) -> ThreadPoolExecutor:
        if (host, is_picture) not in self._threads:
            count = PICTURES_AT_ONCE if is_picture else REQUESTS_AT_ONCE
            self._threads[host, is_picture] = ThreadPoolExecutor(count, "crawlery-page")
        return self._threads[host, is_picture]

    def _patience(self, call: _Call) -> float:
        """The seconds that the call's host gets to answer."""
        seconds = self._options.timeout * (1 if call.is_own else OTHER_SITE_SHARE)
        return min(seconds, BROKEN_URL_SECONDS) if call.is_broken else seconds

    def _seconds_left(self, call: _Call) -> float:
        if call.is_own:
            return self.deadline.seconds_left()
        # A call may be waiting behind others, so its time starts afresh whenever its host answers one.
        since = max(call.started_at, self._last_answer_of_host.get(host_of(call.request.url), 0))
        return since + self._patience(call) - time.monotonic()

    def _finish(self, call: _Call, result: Response | PageError) -> None:
        url, identity, error = call.request.url, identity_of(call.request), _error_in(result)
        # An error status is an ordinary answer to a call for data, such as a 404 for the page after the last.
        if error and isinstance(result, Response) and not error.retryable and call.kind != "Script":
            error = None
        if not error:
            self._subrequests.broken_urls.note_success(url)
            self.failures.discard(identity)
        if call not in self._pending:
            return
        self._pending.remove(call)
        self._last_activity = time.monotonic()
        if isinstance(result, Response):
            self._last_answer_of_host[host_of(url)] = time.monotonic()
        failure = self._note_failure(call, error) if error and error.reason != Reason.DECLINED else None
        if call.is_own and call.kind in _DATA_KINDS:
            self.last_failure = str(failure) if failure else None

    def _note_failure(self, call: _Call, error: PageError) -> FailedLoad:
        url, identity = call.request.url, identity_of(call.request)
        if error.retryable:
            self._subrequests.broken_urls.note_failure(url)
        if error.reason == Reason.TIMEOUT:
            self.has_timed_out = True
            self._polling.mark(identity)
        needs_new_try = error.retryable and call.is_own and not (call.has_spent_retries or call.is_broken)
        failure = FailedLoad(url, error.reason, call.is_own, error.retryable, needs_new_try)
        if call.kind in _CONTENT_KINDS:
            self.failures.add(identity, failure)
        return failure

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


def _blank_image(url: str) -> Response:
    """Many pages remove an image that fails, or put another in its place, and its URL would be lost."""
    headers = HTTPHeaderDict({"Content-Type": "image/gif", "Access-Control-Allow-Origin": "*"})
    return Response(url, 200, headers, _BLANK_GIF, "image/gif")


def _error_in(result: Response | PageError) -> PageError | None:
    if isinstance(result, PageError):
        return result
    return status_error(result) if result.status >= 400 else None


def _can_affect_dom(media_type: str) -> bool:
    return not media_type.startswith(("audio/", "video/", "font/", "text/event-stream"))
