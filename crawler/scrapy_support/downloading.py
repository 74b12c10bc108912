"""One download, through Scrapy's downloader middlewares and then Crawlery's downloader."""

import time
from dataclasses import dataclass, replace
from functools import partial

import scrapy
from scrapy import exceptions, signals
from scrapy.http import Headers
from scrapy.responsetypes import responsetypes
from twisted.python.failure import Failure
from urllib3 import HTTPHeaderDict
from w3lib.url import parse_data_uri

from crawler.errors import LocalFault, PageError
from crawler.http.cookies import received_cookies
from crawler.http.headers import FRAMING_HEADERS
from crawler.model.download import Downloader, HttpRequest, Response, Skipped
from crawler.options import Options
from crawler.reasons import Reason
from crawler.scrapy_support.engine import ScrapyParts
from crawler.scrapy_support.event_loop import RunInCaller
from crawler.scrapy_support.middlewares import Attempt, TryAgain, current_attempt

_EXCEPTIONS: dict[str, type[Exception]] = {
    Reason.TIMEOUT: exceptions.DownloadTimeoutError,
    Reason.DNS: exceptions.CannotResolveHostError,
    Reason.CONNECTION: exceptions.DownloadConnectionRefusedError,
    Reason.CUT_OFF: exceptions.ResponseDataLossError,
    Reason.TOO_LARGE: exceptions.DownloadCancelledError,
}


@dataclass(frozen=True)
class Downloaded:
    """What the middlewares made of a request: a response, another request, or a failure."""

    request: scrapy.Request
    result: scrapy.http.Response | scrapy.Request | Failure
    # What the site answered, or why it did not. Both are None if a middleware answered in its place.
    response: Response | None = None
    error: PageError | None = None


def scrapy_exception(error: PageError) -> Exception:
    return _EXCEPTIONS.get(error.reason, exceptions.DownloadFailedError)(str(error))


def scrapy_response(
    request: scrapy.Request, status: int, headers: HTTPHeaderDict, body: bytes
) -> scrapy.http.Response:
    # The body has been decompressed.
    pairs = [(name.encode("latin-1"), value.encode("latin-1", "replace")) for name, value in headers.items()]
    kept = Headers()
    for name, value in pairs:
        if name.lower() != b"content-encoding":
            kept.appendlist(name, value)
    kind = responsetypes.from_args(headers=kept, url=request.url, body=body)
    return kind(request.url, status=status, headers=kept, body=body, request=request)


class Download:
    def __init__(
        self, parts: ScrapyParts, ours: HttpRequest, downloader: Downloader, options: Options
    ) -> None:
        self._parts, self._ours, self._downloader, self._options = parts, ours, downloader, options
        self._response: Response | None = None

    async def run(self, request: scrapy.Request, is_last_try: bool, run_in_caller: RunInCaller) -> Downloaded:
        """Raises PageError if the task must end without the spider's hearing of it, as for a retry."""
        attempt = Attempt(is_last_try, self._ours.headers.get("Cookie", ""))
        current_attempt.set(attempt)
        result: scrapy.http.Response | scrapy.Request | Failure
        try:
            result = await self._parts.downloads.download_async(
                partial(self._fetch, attempt, run_in_caller), request
            )
        except TryAgain as again:
            if not self._response:
                raise again.error from None
            # The response goes on, so that its host is slowed and its cookies are kept.
            return Downloaded(request, Failure(again.error), self._response, again.error)
        except Exception:
            result = Failure()
        if isinstance(result, scrapy.http.Response):
            result.request = result.request or request
            signal = partial(self._parts.crawler.signals.send_catch_log, signals.response_received)
            signal(response=result, request=result.request, spider=self._parts.spider)
        return Downloaded(request, result, self._response, attempt.error)

    async def _fetch(
        self, attempt: Attempt, run_in_caller: RunInCaller, request: scrapy.Request
    ) -> scrapy.http.Response:
        if request.url.startswith("data:"):
            data = parse_data_uri(request.url)
            return scrapy_response(request, 200, HTTPHeaderDict({"Content-Type": data.media_type}), data.data)
        if request.meta.get("proxy") and not self._options.proxy:
            # Going without would show the site an address that the spider means to hide.
            raise exceptions.NotSupported('meta["proxy"] is not supported, so nothing was sent; give --proxy')
        outgoing = replace(
            self._ours, method=request.method, body=request.body or None, headers=self._headers(request)
        )
        try:
            response: Response = await run_in_caller(partial(self._downloader.fetch, outgoing))
        except PageError as error:
            if isinstance(error, Skipped | LocalFault) or error.reason == Reason.LEASE_LOST:
                raise TryAgain(error) from None
            attempt.error = error
            raise scrapy_exception(error) from None
        request.meta["download_latency"] = response.seconds
        self._response = _with_cookies(response, attempt)
        return scrapy_response(request, response.status, response.headers, response.body)

    def _headers(self, request: scrapy.Request) -> dict[str, str]:
        """Scrapy's headers, unless a flag such as --header or --user-agent has set the same one."""
        headers = {
            name.decode("latin-1").title(): b", ".join(values).decode("latin-1")
            for name, values in request.headers.items()
            if values and name.decode("latin-1").lower() not in FRAMING_HEADERS | {"accept-encoding"}
        }
        if headers.get("User-Agent") == self._parts.crawler.settings["USER_AGENT"]:
            headers["User-Agent"] = self._options.agent
        given = {
            name: value
            for name, value in self._ours.headers.items()
            if name != "Cookie" or self._options.ignore_cookies
        }
        return headers | given


def _with_cookies(response: Response, attempt: Attempt) -> Response:
    """The response as the jar must see it: with the request's own cookies, or else with none at all."""
    if not attempt.uses_jar:
        headers = response.headers.copy()
        headers.discard("Set-Cookie")
        return replace(response, headers=headers)
    if not attempt.new_cookies:
        return response
    now, given = time.time(), HTTPHeaderDict([("Set-Cookie", line) for line in attempt.new_cookies])
    replaced = {cookie.key for cookie in received_cookies(response, now)}
    cookies = [
        one for one in received_cookies(replace(response, headers=given), now) if one.key not in replaced
    ]
    return replace(response, browser_cookies=[*cookies, *response.browser_cookies])
