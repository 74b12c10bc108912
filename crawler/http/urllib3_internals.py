"""Our hooks into urllib3 and the http.client under it.

Every private name of theirs that we use is in this module. tests/http/test_urllib3_internals.py fails
when one of them changes.
"""

import http.client
import io
import re
import socket
import ssl
import time
from typing import Any

import urllib3
import urllib3.connection
from urllib3.util.ssltransport import SSLTransport

from crawler.errors import PageError
from crawler.http.connections import current_attempt, open_socket
from crawler.http.failures import ProxyFailed, describe, headers_too_long, no_tunnel, proxy_login_refused
from crawler.http.headers import MAX_HEADER_BYTES, TOKEN
from crawler.http.resumption import Resumption
from crawler.reasons import Reason

# Older connections are replaced, so that a long crawl notices when a site moves to another address.
CONNECTION_LIFETIME_SECONDS = 300.0

# With this in place of Python's 8 kB, one read takes the head and the whole body of most pages.
_BUFFER_BYTES = 64 * 1024

_STATUS_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)", re.IGNORECASE)
# A well-formed header, with any continuation lines.
_HEADER = re.compile(rf"\n({TOKEN})[ \t]*:(.*(?:\n[ \t].*)*)")
_TUNNEL_REFUSED = re.compile(r"Tunnel connection failed: (\d+)")


def read_ignoring_length(response: urllib3.HTTPResponse, size: int, seconds: float) -> bytes | None:
    """Read what has arrived, even past Content-Length. Return None if nothing comes within `seconds`."""
    reader: Any = response._original_response.fp  # type: ignore[union-attr]
    reader.raw._sock.settimeout(seconds)
    try:
        return reader.read1(size)  # type: ignore[no-any-return]
    except TimeoutError:
        # The socket's file would otherwise refuse every later read.
        reader.raw._timeout_occurred = False
        return None


def is_within_chunk(response: urllib3.HTTPResponse) -> bool:
    """Whether a chunk has announced bytes that have not been read."""
    return bool(response.chunked and response._original_response.chunk_left)  # type: ignore[union-attr]


def keep_connection(response: urllib3.HTTPResponse) -> None:
    """Pool the connection once `read_ignoring_length` has read the whole body."""
    assert response._original_response
    response._original_response.close()
    response.release_conn()


class _Response(http.client.HTTPResponse):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fp = io.BufferedReader(self.fp.detach(), _BUFFER_BYTES)

    def begin(self) -> None:
        """Pick out the well-formed headers. urllib3 then unfolds them and interprets Content-Length.

        The inherited method takes "103 Early Hints" for the final response, loses every header after a
        malformed one, and refuses more than 100 headers. Filtering its input would cure the first two,
        but its email parser would add a third to the CPU time of a fetch.
        """
        version, self.status, head = _read_final_head(self.fp)
        self.version, self.reason = 10 if version == b"1.0" else 11, ""
        self.msg = self.headers = http.client.HTTPMessage()
        for name, value in _HEADER.findall(head.decode("latin-1")):
            self.msg.set_raw(name, value.strip(" \t\r"))
        transfer_encoding = ",".join(self.msg.get_all("transfer-encoding", []))
        self.chunked = "chunked" in transfer_encoding.lower() and self.status not in (204, 304)
        self.chunk_left = None
        self.will_close = self._check_close()  # type: ignore[attr-defined]

    def _read_and_discard_trailer(self) -> None:
        # The inherited method has no limit, and under gevent an endless trailer would block the deadline.
        allowance = MAX_HEADER_BYTES
        while (line := self.fp.readline(allowance)).strip():
            allowance -= len(line)


def _read_final_head(socket_file: io.BufferedReader) -> tuple[bytes, int, bytes]:
    """Return the HTTP version, the status and all the lines of the first response that is not interim."""
    lines: list[bytes] = []
    allowance = MAX_HEADER_BYTES
    while (line := socket_file.readline(allowance)).endswith(b"\n"):
        allowance -= len(line)
        if line not in (b"\r\n", b"\n"):
            if not lines:
                version, status = _parse_status_line(line)
            lines.append(line)
        elif lines and (status >= 200 or status == 101):
            return version, status, b"".join(lines)
        else:
            lines.clear()
    if len(line) == allowance:
        raise headers_too_long()
    if allowance < MAX_HEADER_BYTES:
        raise PageError(Reason.CUT_OFF, "the connection ended within the headers", retryable=True)
    if not b"HTTP/".startswith(line[:5]):
        raise _not_http(line)
    raise http.client.RemoteDisconnected("the server closed the connection without an answer")


def _parse_status_line(line: bytes) -> tuple[bytes, int]:
    if match := _STATUS_LINE.match(line):
        return match[1], int(match[2])
    raise _not_http(line)


def _not_http(line: bytes) -> PageError:
    start = line.decode("latin-1").rstrip("\r\n")[:40]
    return PageError(Reason.BAD_RESPONSE, f"the answer is not HTTP; it begins {start!a}")


class _Connection(urllib3.connection.HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        attempt = current_attempt.get()
        sock = open_socket(attempt.route, attempt.deadline)
        attempt.deadline.watch(sock)
        self._expires = time.monotonic() + CONNECTION_LIFETIME_SECONDS
        return sock

    def connect(self) -> None:
        super().connect()
        current_attempt.get().has_connected = True

    @property
    def is_connected(self) -> bool:
        """The pool asks this before it reuses an idle connection, and reconnects if the answer is no."""
        attempt = current_attempt.get()
        if self.is_closed or not attempt.may_reuse_connection or time.monotonic() >= self._expires:
            return False
        attempt.deadline.watch(self.sock.socket if isinstance(self.sock, SSLTransport) else self.sock)
        attempt.reused_connection = self.is_reusable()
        return attempt.reused_connection

    def is_reusable(self) -> bool:
        return _is_open_and_silent(self.sock)

    def putrequest(self, method: str, url: str, *args: Any, **kwargs: Any) -> None:
        # The pool has changed the percent-encoding of `url`, and servers may tell the two forms apart.
        super().putrequest(method, current_attempt.get().target, *args, **kwargs)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        # _Response leaves Content-Length to urllib3, but http.client needs it to end the body.
        assert response._original_response
        response._original_response.length = response.length_remaining
        return response


def _is_open_and_silent(sock: socket.socket) -> bool:
    # urllib3 uses poll() for this, which under gevent adds 40% to the CPU time of a fetch.
    try:
        sock.settimeout(0)
        sock.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    return False


class TLSConnection(_Connection, urllib3.connection.HTTPSConnection):
    """Tells a proxy's failures from the site's, which urllib3's ProxyError does not do reliably."""

    # The socket whose TLS session has yet to be kept. `sock` is None after a connection's last response.
    _new_socket: Any = None

    def connect(self) -> None:
        attempt = current_attempt.get()
        resumption = attempt.resumption
        attempt.tls_session = resumption.session() if resumption else None
        try:
            super().connect()
        except OSError:
            if not (resumption and attempt.tls_session and self.sock is not None):
                raise
            # Some servers break off or stall a handshake that offers a session.
            resumption.give_up()
            if attempt.deadline.passed:
                raise
            self.close()
            self.connect()
        self._new_socket = self.sock

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        self.keep_tls_session()
        return response

    def keep_tls_session(self) -> None:
        sock, self._new_socket = self._new_socket, None
        if sock and (resumption := current_attempt.get().resumption):
            resumption.keep(sock)

    def _connect_tls_proxy(self, hostname: str, sock: socket.socket) -> ssl.SSLSocket:
        proxy = current_attempt.get().route.proxy
        assert proxy
        try:
            return super()._connect_tls_proxy(hostname, sock)
        except OSError as error:
            raise ProxyFailed(proxy, f"cannot be reached: {describe(error)}") from None

    def _tunnel(self) -> None:
        route = current_attempt.get().route
        assert route.proxy
        try:
            super()._tunnel()
        except (OSError, http.client.HTTPException) as error:
            refused = _TUNNEL_REFUSED.match(str(error))
            if refused and refused[1] in ("401", "407"):
                raise proxy_login_refused(route.proxy) from None
            problem = f"it answered {refused[1]}" if refused else describe(error)
            raise no_tunnel(route.proxy, route.host, problem) from None


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection

    def _put_conn(self, conn: Any) -> None:
        # Another request may take the connection at once, so this one's deadline must stop watching it first.
        current_attempt.get().deadline.stop_watching()
        super()._put_conn(conn)


class TLSPool(_Pool, urllib3.HTTPSConnectionPool):
    ConnectionCls = TLSConnection

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.resumption = Resumption()

    def _validate_conn(self, conn: Any) -> None:
        # The inherited method also prints a warning under --no-verify, which the summary reports instead.
        if conn.is_closed:
            conn.connect()


POOL_CLASSES: dict[str, type] = {"http": _Pool, "https": TLSPool}
