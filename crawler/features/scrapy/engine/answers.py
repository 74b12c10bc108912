"""What came of one fetch, and the response or the exception that Scrapy gets for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag

import scrapy
from scrapy import exceptions, signals
from scrapy.crawler import Crawler
from scrapy.http import Headers
from scrapy.utils._download_handlers import check_stop_download, make_response

from crawler.errors import PageError
from crawler.model.download import Download, Skipped
from crawler.reasons import Reason

# Scrapy's RetryMiddleware retries all of these but the last two.
_EXCEPTIONS: dict[str, type[Exception]] = {
    Reason.TIMEOUT: exceptions.DownloadTimeoutError,
    Reason.DNS: exceptions.CannotResolveHostError,
    Reason.HOST_DOWN: exceptions.DownloadConnectionRefusedError,
    Reason.CUT_OFF: exceptions.ResponseDataLossError,
    **dict.fromkeys(
        (Reason.CONNECTION, Reason.TLS, Reason.PROXY, Reason.BAD_RESPONSE, Reason.BROWSER_CRASHED),
        exceptions.DownloadFailedError,
    ),
    Reason.TOO_LARGE: exceptions.DownloadCancelledError,
    Reason.UNSUPPORTED: exceptions.NotSupported,
}


@dataclass(frozen=True, slots=True)
class Answer:
    download: Download
    # When the fetch began, in seconds since the epoch.
    fetched_at: float
    # It comes from the response log or the archive, and not from the site.
    is_stored: bool = False
    # What each of scrapy-playwright's page methods returned.
    page_results: Sequence[Any] = ()


def scrapy_exception(error: PageError) -> Exception:
    if isinstance(error, Skipped):
        return exceptions.IgnoreRequest(str(error))
    # The spider's own code raised this one, in a browser.
    if error.reason == Reason.PARSER_ERROR and isinstance(error.__cause__, Exception):
        return error.__cause__
    if error.reason == Reason.CONNECTION and error.was_not_sent:
        return exceptions.DownloadConnectionRefusedError(str(error))
    return _EXCEPTIONS.get(error.reason, RuntimeError)(str(error))


def scrapy_response(answer: Answer, request: scrapy.Request, crawler: Crawler) -> scrapy.http.Response:
    response = answer.download.response
    assert response
    request.meta["download_latency"] = response.seconds
    headers = Headers()
    for name, value in response.headers.items():
        # The body has been decompressed.
        if name.lower() != "content-encoding":
            headers.appendlist(name.encode("latin-1"), value.encode("latin-1", "replace"))
    url, body, flags = urldefrag(request.url).url, response.body, ["dataloss"] if response.is_cut_off else []
    if rendering := response.rendering:
        url = rendering.final_url or request.url
        flags.append("playwright")
    stop = check_stop_download(
        signals.headers_received, crawler, request, headers=headers, body_length=len(body)
    )
    if stop:
        body = b""
    elif body:
        stop = check_stop_download(signals.bytes_received, crawler, request, data=body)
    return make_response(url, response.status, headers, body, flags, protocol="HTTP/1.1", stop_download=stop)
