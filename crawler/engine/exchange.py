"""What a claimed request sends, and what its answer says about the host."""

import time
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Sequence

from crawler.errors import PageError
from crawler.frontier.leases import Claim, Report, Signal, cookie_changes, milliseconds
from crawler.http.cookies import cookie_header
from crawler.http.retry_after import retry_after
from crawler.model.cookie import Cookie
from crawler.model.messages import Response
from crawler.model.request import is_harmless_header
from crawler.options import Options

# Upper bounds, in seconds, of the buckets in which fetches are counted.
LATENCY_BUCKETS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

_NETWORK_SIGNALS: dict[str, Signal] = {
    "timeout": "timeout",
    "connection": "error",
    "dns": "error",
    "cut_off": "error",
}


def crawl_headers(options: Options, credentials: str | None) -> dict[str, str]:
    """The crawl's own headers for an origin. `credentials` is None unless it is a seed's origin."""
    headers = {
        name.title(): value
        for name, value in options.headers.items()
        if credentials is not None or is_harmless_header(name)
    }
    if credentials is not None and (login := credentials or options.auth):
        headers["Authorization"] = "Basic " + b64encode(login.encode("utf-8", "surrogateescape")).decode()
    return headers


def headers_for(url: str, own: dict[str, str], options: Options, claim: Claim) -> dict[str, str]:
    """The crawl's headers, the request's `own`, which win, and the cookies."""
    headers = crawl_headers(options, claim.credentials) | {name.title(): value for name, value in own.items()}
    if claim.cookies and (cookies := cookie_header(claim.cookies, url, time.time())):
        headers["Cookie"] = f"{headers['Cookie']}; {cookies}" if "Cookie" in headers else cookies
    return headers


def status_error(response: Response) -> PageError:
    status = response.status
    return PageError(f"http_{status}", status=status, retryable=status in (408, 429) or status >= 500)


def report_response(response: Response, cookies: Sequence[Cookie] = (), jar: Sequence[Cookie] = ()) -> Report:
    status = response.status
    signal: Signal = (
        "throttled" if status in (429, 503) else "error" if status == 408 or status >= 500 else "ok"
    )
    pause = None if signal == "ok" else retry_after(response)
    stats = {
        f"status:{status}": 1,
        "bytes": len(response.body),
        f"latency:{bisect_left(LATENCY_BUCKETS, response.seconds)}": 1,
        "latency_ms": milliseconds(response.seconds),
    }
    # These three usually come from a proxy in front of a site that is down.
    unanswered = status in (502, 503, 504) and pause is None
    return Report(signal, unanswered, pause, cookie_changes(cookies, jar, time.time()), stats)


def report_error(error: PageError) -> Report:
    signal = _NETWORK_SIGNALS.get(error.reason)
    return Report(signal, unanswered=signal is not None and error.status is None)
