"""Turning the exceptions of requests, urllib3 and sockets into a PageError with a reason."""

import ssl

import urllib3.exceptions

from crawler.errors import PageError
from crawler.http.deadlines import Deadline
from crawler.http.headers import MAX_HEADER_BYTES
from crawler.http.proxies import Proxy
from crawler.model.download import Response
from crawler.options import MB
from crawler.reasons import Reason, http_reason

# What a fetch can raise. The exceptions of requests are OSErrors.
FETCH_ERRORS = (PageError, OSError, UnicodeError, urllib3.exceptions.HTTPError)


class ProxyFailed(PageError):
    """The proxy itself is at fault. The site has not seen the request, so another proxy may send it."""

    def __init__(self, proxy: Proxy, problem: str) -> None:
        super().__init__(Reason.PROXY, f"the proxy {proxy} {problem}", retryable=True)
        self.was_not_sent = True


def proxy_login_refused(proxy: Proxy) -> ProxyFailed:
    return ProxyFailed(proxy, f"wants a valid login; give it as {proxy.scheme}://USER:PASSWORD@HOST:PORT")


def no_tunnel(proxy: Proxy, host: str, problem: str) -> PageError:
    """The proxy works, but has not connected to this host. Another host may fare better."""
    return PageError(Reason.PROXY, f"the proxy {proxy} opened no tunnel to {host}: {problem}", retryable=True)


def too_large(limit: int) -> PageError:
    return PageError(
        Reason.TOO_LARGE, f"the body is larger than {limit / MB:g} MB; --max-body-mb raises the limit"
    )


def headers_too_long() -> PageError:
    return PageError(Reason.BAD_RESPONSE, f"the headers are longer than {MAX_HEADER_BYTES // 1024} KiB")


def status_error(response: Response) -> PageError:
    status = response.status
    return PageError(http_reason(status), status=status, retryable=status in (408, 429) or status >= 500)


def as_page_error(error: Exception, deadline: Deadline, timeout: float) -> PageError:
    error = original_error(error)
    # After the deadline, most errors only mean that its timer has shut the socket down.
    if isinstance(error, PageError) and (
        error.reason in (Reason.DNS, Reason.TOO_LARGE) or not deadline.passed
    ):
        return error
    if deadline.passed or isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError):
        detail = f"no whole answer within {timeout:g} s; --timeout allows more"
        return PageError(Reason.TIMEOUT, detail, retryable=True)
    if isinstance(error, UnicodeError | urllib3.exceptions.LocationValueError):
        return PageError(Reason.BAD_REQUEST, "the host's name is not valid")
    if isinstance(error, urllib3.exceptions.InvalidHeader):
        return PageError(Reason.BAD_RESPONSE, "the Content-Length headers disagree")
    # A handshake that was only interrupted is the network's fault, and may work the next time.
    interrupted = isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
    if isinstance(error, ssl.SSLError) and not interrupted:
        return PageError(Reason.TLS, describe(error))
    return PageError(Reason.CONNECTION, describe(error), retryable=True)


def describe(error: Exception) -> str:
    if isinstance(error, PageError):
        return error.detail
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}; to trust a private authority, use --ca-bundle"
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return error.reason.lower().replace("_", " ")
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def original_error(error: Exception) -> Exception:
    """requests and urllib3 each wrap an exception by passing it as the last argument of their own."""
    while error.args and isinstance(error.args[-1], Exception):
        error = error.args[-1]
    return error
