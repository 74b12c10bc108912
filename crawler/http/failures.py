"""Turning the exceptions of requests, urllib3 and sockets into a PageError with a reason."""

import errno
import socket
import ssl
import tempfile

import urllib3.exceptions

from crawler.errors import LocalFault, PageError
from crawler.http.deadlines import Deadline
from crawler.http.headers import MAX_HEADER_BYTES
from crawler.http.proxies import Proxy
from crawler.model.download import Response
from crawler.options import MB
from crawler.reasons import Reason, http_reason

# What a fetch can raise. The exceptions of requests are OSErrors.
FETCH_ERRORS = (PageError, OSError, UnicodeError, urllib3.exceptions.HTTPError)
# The `errno` of these is a code of their own, which may equal one of the system's.
_HAVE_OWN_NUMBERS = (ssl.SSLError, socket.gaierror)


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


def local_fault(error: Exception) -> LocalFault | None:
    """The fault of this machine that an error during a fetch stands for, if any."""
    match error.errno if isinstance(error, OSError) and not isinstance(error, _HAVE_OWN_NUMBERS) else None:
        case errno.EMFILE | errno.ENFILE:
            return LocalFault("too many files are open; raise `ulimit -n`, or close the spider's own files")
        case errno.ENOBUFS | errno.ENOMEM:
            return LocalFault("its machine has no memory for another connection")
        # The only file that a fetch writes holds a large body. ENOENT means that no folder could take it.
        case errno.ENOSPC | errno.EDQUOT | errno.EFBIG | errno.EROFS | errno.ENOENT:
            folder = " ".join(filter(None, ("the temporary folder", tempfile.tempdir)))
            return LocalFault(f"{folder} has no room for a large body; free some, or set TMPDIR")
    return error if isinstance(error, LocalFault) else None


def as_page_error(error: Exception, deadline: Deadline, timeout: float) -> PageError:
    error = original_error(error)
    if fault := local_fault(error):
        return fault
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
