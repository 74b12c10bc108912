"""Opening a socket to a site or a proxy, under the address guard."""

import socket
import ssl
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple

from crawler.errors import PageError
from crawler.http import socks
from crawler.http.addresses import is_address, is_plainly_private, is_public
from crawler.http.deadlines import Deadline
from crawler.http.dns import RESOLVER
from crawler.http.failures import ProxyFailed, describe, local_fault
from crawler.http.proxies import Proxy
from crawler.http.resumption import Resumption
from crawler.model.urls import ascii_host
from crawler.reasons import Reason

# How long to wait for one address while others remain to be tried, such as IPv4 after a dead IPv6.
ADDRESS_TIMEOUT = 4.0
# How long to wait for a proxy to accept a connection, or for the guard's lookup of a proxied host.
PROXY_TIMEOUT = 10.0

HTTP1_ONLY = ("http/1.1",)


class TlsSettings(NamedTuple):
    """How the connections to one server differ from the usual."""

    verifies: bool = True
    # Certificates in DER that may complete the server's chain. They are not trusted.
    intermediates: frozenset[bytes] = frozenset()
    # The versions of HTTP to offer in the handshake, best first.
    protocols: tuple[str, ...] = HTTP1_ONLY


class Route(NamedTuple):
    """Where a connection leads and on what terms. Only requests with equal routes share a connection."""

    host: str
    port: int
    tls: bool
    proxy: Proxy | None
    allow_private: bool
    # The adapter fills this in for https.
    tls_settings: TlsSettings | None = None

    @property
    def http_proxy(self) -> Proxy | None:
        """The proxy, unless it is SOCKS, whose socket acts as a direct connection once it is open."""
        return None if self.proxy and self.proxy.is_socks else self.proxy

    @property
    def forwarding_proxy(self) -> Proxy | None:
        """The proxy, if it reads and forwards the requests. For https it only carries a tunnel."""
        return None if self.tls else self.http_proxy


@dataclass(slots=True)
class Attempt:
    """One sending of a request."""

    route: Route
    # The URL or path in the request line.
    target: str
    deadline: Deadline
    may_reuse_connection: bool
    reused_connection: bool = False
    # A new connection was made, with its tunnel and TLS handshake. Until then, none of the request is sent.
    has_connected: bool = False
    # The adapter sets this for https without a proxy.
    resumption: Resumption | None = None
    # The session that the connection's handshake offers.
    tls_session: ssl.SSLSession | None = None


# requests and urllib3 cannot pass extra arguments down to a connection, so it finds them here.
# Each thread and each greenlet has its own value.
current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


def open_socket(route: Route, deadline: Deadline) -> socket.socket:
    """Connect to the route's HTTP proxy, or else to its host, directly or through its SOCKS proxy."""
    if not (proxy := route.proxy):
        return _connect_to_any(
            route.host, _allowed_addresses(route, deadline), route.port, deadline.remaining()
        )
    if not proxy.is_socks:
        return _connect_to_proxy(proxy, deadline)
    targets = [route.host] if proxy.hides_names else _allowed_addresses(route, deadline)
    for target in targets[:-1]:
        try:
            seconds = min(deadline.remaining() / 2, ADDRESS_TIMEOUT)
            return _connect_through_socks(proxy, target, route.port, deadline, Deadline(seconds))
        except ProxyFailed:
            raise
        except PageError:
            RESOLVER.demote(route.host, target)
    return _connect_through_socks(proxy, targets[-1], route.port, deadline, deadline)


def _connect_to_proxy(proxy: Proxy, deadline: Deadline) -> socket.socket:
    timeout = _proxy_timeout(deadline)
    try:
        return _connect_to_any(proxy.host, RESOLVER.addresses(proxy.host, timeout), proxy.port, timeout)
    except (OSError, PageError) as error:
        raise local_fault(error) or ProxyFailed(proxy, f"cannot be reached: {describe(error)}") from None


def _connect_through_socks(
    proxy: Proxy, target: str, port: int, deadline: Deadline, tunnel_deadline: Deadline
) -> socket.socket:
    sock = _connect_to_proxy(proxy, deadline)
    try:
        socks.log_in(sock, proxy, Deadline(_proxy_timeout(deadline)))
        socks.open_tunnel(sock, proxy, target, port, tunnel_deadline)
    except BaseException:
        sock.close()
        raise
    return sock


def _allowed_addresses(route: Route, deadline: Deadline) -> list[str]:
    # Connecting to the very addresses that were checked defeats DNS rebinding.
    addresses = RESOLVER.addresses(route.host, deadline.remaining())
    allowed = [address for address in addresses if route.allow_private or is_public(address)]
    if not allowed:
        raise _private_address(route.host, addresses[0])
    return allowed


def guard_proxied_host(route: Route, deadline: Deadline) -> None:
    """Refuse a host that looks private from here. The proxy makes its own lookup, which we cannot check."""
    if route.allow_private:
        return
    # The proxy may read a host such as "0x7f.1" as an address, so it is judged in its standard spelling.
    host = route.host if is_address(route.host) else ascii_host(route.host.rstrip("."))
    if host is None or is_plainly_private(host):
        raise _private_address(route.host, route.host)
    # People choose socks5h so that their own resolver learns no names. An HTTP proxy promises no such thing,
    # and often stands inside the network that the guard protects.
    if route.proxy and route.proxy.hides_names:
        return
    try:
        addresses = RESOLVER.addresses(route.host, _proxy_timeout(deadline))
    except PageError:
        return  # On many networks only the proxy can look up outside names.
    for address in addresses:
        if not is_public(address):
            raise _private_address(route.host, address)


def _proxy_timeout(deadline: Deadline) -> float:
    # Use at most half of the time, to leave some for another proxy.
    return min(deadline.remaining() / 2, PROXY_TIMEOUT)


def _private_address(host: str, address: str) -> PageError:
    what = host if host == address else f"{host} is at {address}, which"
    return PageError(
        Reason.PRIVATE_ADDRESS, f"{what} is not on the public internet; --allow-private permits it"
    )


def _connect_to_any(host: str, addresses: list[str], port: int, timeout: float) -> socket.socket:
    expires = time.monotonic() + timeout
    for address in addresses[:-1]:
        try:
            return _connect(host, address, port, min((expires - time.monotonic()) / 2, ADDRESS_TIMEOUT))
        except OSError:
            continue
    return _connect(host, addresses[-1], port, expires - time.monotonic())


def _connect(host: str, address: str, port: int, timeout: float) -> socket.socket:
    # socket.create_connection would call getaddrinfo again, which gevent has to run in a thread.
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(max(timeout, 0.001))
        sock.connect((address, port))
        sock.settimeout(None)
    except BaseException:
        sock.close()
        RESOLVER.demote(host, address)
        raise
    return sock
