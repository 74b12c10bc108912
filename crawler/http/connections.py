"""One connection to a site: guarded, direct or through a proxy, plain or TLS."""

import http.client
import socket
import ssl
import time
from typing import Any, NamedTuple, cast

from urllib3.connection import HTTPConnection
from urllib3.util.ssltransport import SSLTransport

from crawler.errors import PageError
from crawler.http.addresses import is_public, names_private_host
from crawler.http.deadlines import Deadline
from crawler.http.dns import RESOLVER
from crawler.http.proxies import Proxy
from crawler.http.replies import Reply
from crawler.http.tls import tls_context
from crawler.reasons import Reason

# The wait for one address while others remain to be tried, such as IPv4 after a dead IPv6.
ADDRESS_SECONDS = 4.0
# The wait for a proxy to accept a connection, or for the guard's own look-up of a proxied host.
PROXY_SECONDS = 10.0


class Route(NamedTuple):
    """Where a connection leads and on what terms. It is reused only for an equal route."""

    host: str
    port: int
    tls: bool
    proxy: Proxy | None
    allow_private: bool
    ca_pem: str | None

    @property
    def forwarded(self) -> bool:
        """Whether a proxy reads the requests. With TLS it only carries a tunnel."""
        return self.proxy is not None and not self.tls


class ProxyFailed(PageError):
    """The proxy itself is at fault, and the site has seen nothing of the request."""

    def __init__(self, proxy: Proxy, problem: str) -> None:
        super().__init__(Reason.PROXY, f"the proxy {proxy} {problem}", retryable=True)


class Connection(HTTPConnection):
    response_class = Reply

    def __init__(self, route: Route, owner: object) -> None:
        super().__init__(route.host, route.port)
        self.route = route
        self.owner = owner
        self.opened = time.monotonic()
        # The outermost real socket, which stays known after http.client has let go of it.
        self._wire: socket.socket | None = None

    def open(self, deadline: Deadline) -> None:
        route = self.route
        if route.proxy is None:
            self._dial(route.host, route.port, _allowed_addresses(route, deadline), deadline.left(), deadline)
        else:
            self._reach_proxy(route.proxy, deadline)
            if route.tls:
                self._tunnel_through(route.proxy)
        if route.tls:
            self._start_tls(route.host, deadline)

    def resume(self, deadline: Deadline) -> bool:
        """Take up an idle connection. False if the server has closed it, or has spoken out of turn."""
        try:
            self.sock.settimeout(0)
            self.sock.recv(1)
        except (BlockingIOError, ssl.SSLWantReadError):
            deadline.watch(self._wire)
            return True
        except OSError:
            pass
        return False

    def urlopen(self, method: str, url: str, body: bytes | None, headers: Any, **_: object) -> Reply:
        """Send a request as it stands. This is the call that a requests adapter makes on a pool."""
        self.timeout = None  # The deadline does this job.
        try:
            self.request(method, url, body, headers)
        except (BrokenPipeError, ConnectionResetError):
            # A server may answer an upload, with a 413 for one, and hang up before it has all arrived.
            if not body:
                raise
        return cast(Reply, http.client.HTTPConnection.getresponse(self))

    def _dial(self, host: str, port: int, addresses: list[str], seconds: float, deadline: Deadline) -> None:
        give_up = time.monotonic() + seconds
        for address in addresses:
            is_last = address == addresses[-1]
            left = max(give_up - time.monotonic(), 0.001)
            try:
                sock = _connect(address, port, left if is_last else min(left / 2, ADDRESS_SECONDS))
            except OSError:
                RESOLVER.demote(host, address)
                if is_last:
                    raise
            else:
                self._use(sock, deadline)
                return

    def _use(self, sock: socket.socket, deadline: Deadline) -> None:
        self.sock = self._wire = sock
        deadline.watch(sock)

    def _start_tls(self, host: str, deadline: Deadline) -> None:
        context, name = tls_context(self.route.ca_pem), host.removesuffix(".")
        if isinstance(self.sock, ssl.SSLSocket):
            self.sock = SSLTransport(self.sock, context, name)
            return
        # The handshake comes after, so that the deadline can reach the socket during it.
        sock = context.wrap_socket(self.sock, server_hostname=name, do_handshake_on_connect=False)
        self._use(sock, deadline)
        sock.do_handshake()

    def _reach_proxy(self, proxy: Proxy, deadline: Deadline) -> None:
        # Half at most, to leave time for another proxy.
        seconds = min(deadline.left() / 2, PROXY_SECONDS)
        try:
            self._dial(proxy.host, proxy.port, RESOLVER.addresses(proxy.host, seconds), seconds, deadline)
            if proxy.tls:
                self._start_tls(proxy.host, deadline)
        except (OSError, PageError) as error:
            raise ProxyFailed(proxy, f"cannot be reached: {describe(error)}") from None

    def _tunnel_through(self, proxy: Proxy) -> None:
        host, port = self.route.host, self.route.port
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login = f"Proxy-Authorization: {proxy.authorization}\r\n" if proxy.authorization else ""
        try:
            self.sock.sendall(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n".encode())
            with Reply(self.sock) as reply:
                reply.begin()
        except (OSError, PageError) as error:
            problem = f"the proxy {proxy} opened no tunnel: {describe(error)}"
            raise PageError(Reason.PROXY, problem, retryable=True) from None
        if reply.status in (401, 407):
            raise login_refused(proxy)
        if not 200 <= reply.status < 300:
            problem = f"the proxy {proxy} answered {reply.status} when asked for {target}"
            raise PageError(Reason.PROXY, problem, retryable=True)


def login_refused(proxy: Proxy) -> ProxyFailed:
    return ProxyFailed(proxy, "wants a valid login; give it as http://USER:PASSWORD@HOST:PORT")


def describe(error: Exception) -> str:
    if isinstance(error, PageError):
        return error.detail
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message.rstrip('.')}; to trust a private authority, use --ca-bundle"
    if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
        return error.reason.lower().replace("_", " ")
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def guard_proxied(route: Route, deadline: Deadline) -> None:
    """Refuse a private host as far as can be told from here: the proxy makes a look-up of its own."""
    if route.allow_private:
        return
    if names_private_host(route.host):
        raise _private(route.host, route.host)
    try:
        addresses = RESOLVER.addresses(route.host, min(deadline.left() / 2, PROXY_SECONDS))
    except PageError:
        return  # On many networks only the proxy can look up outside names.
    for address in addresses:
        if not is_public(address):
            raise _private(route.host, address)


def _allowed_addresses(route: Route, deadline: Deadline) -> list[str]:
    """The very addresses that were checked are dialled, so DNS cannot change its answer in between."""
    addresses = RESOLVER.addresses(route.host, deadline.left())
    allowed = [address for address in addresses if route.allow_private or is_public(address)]
    if not allowed:
        raise _private(route.host, addresses[0])
    return allowed


def _private(host: str, address: str) -> PageError:
    what = host if host == address else f"{host} is at {address}, which"
    return PageError(
        Reason.PRIVATE_ADDRESS, f"{what} is not on the public internet; --allow-private permits it"
    )


def _connect(address: str, port: int, seconds: float) -> socket.socket:
    # Not socket.create_connection, whose call to getaddrinfo costs gevent a trip through a thread.
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(seconds)
        sock.connect((address, port))
        sock.settimeout(None)
    except BaseException:
        sock.close()
        raise
    return sock
