"""The SOCKS5 handshake (RFC 1928), and its login with a user name and a password (RFC 1929)."""

import socket
from ipaddress import ip_address

from crawler.errors import PageError
from crawler.http.addresses import is_address
from crawler.http.deadlines import Deadline
from crawler.http.failures import ProxyFailed, describe, no_tunnel, proxy_login_refused
from crawler.http.proxies import MAX_SOCKS_FIELD_BYTES, Proxy
from crawler.reasons import Reason

_VERSION, _LOGIN_VERSION, _CONNECT = 5, 1, 1
_NO_LOGIN, _PASSWORD_LOGIN = 0, 2
_IPV4, _NAME, _IPV6 = 1, 3, 4
_SUCCEEDED, _REFUSED_BY_SITE = 0, 5
_PROBLEMS = {
    1: "it reported a general failure",
    2: "its rules do not allow the connection",
    3: "the network is unreachable from it",
    4: "the host is unknown to it, or unreachable from it",
    6: "its attempt to connect timed out",
    7: "it does not support CONNECT",
    8: "it does not support this type of address",
}


def log_in(sock: socket.socket, proxy: Proxy, deadline: Deadline) -> None:
    """The site has no part in this step, so any failure is the proxy's."""
    methods = [_NO_LOGIN, _PASSWORD_LOGIN] if proxy.login else [_NO_LOGIN]
    try:
        version, method = _ask(sock, bytes([_VERSION, len(methods), *methods]), 2, deadline)
        if version != _VERSION:
            raise ProxyFailed(proxy, "does not speak SOCKS5; for an HTTP proxy, write http://HOST:PORT")
        if method not in methods:
            raise proxy_login_refused(proxy)
        if proxy.login and method == _PASSWORD_LOGIN:
            message = bytes([_LOGIN_VERSION]) + b"".join(map(_with_length, proxy.login))
            if _ask(sock, message, 2, deadline)[1] != _SUCCEEDED:
                raise proxy_login_refused(proxy)
    except OSError as error:
        raise ProxyFailed(proxy, f"did not answer as a SOCKS5 proxy: {describe(error)}") from None


def open_tunnel(sock: socket.socket, proxy: Proxy, host: str, port: int, deadline: Deadline) -> None:
    """Have the proxy connect to an address, or to a name that it looks up."""
    if is_address(host):
        address = ip_address(host)
        target = bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    elif len(host) > MAX_SOCKS_FIELD_BYTES:
        raise PageError(Reason.BAD_REQUEST, "the host's name is not valid")
    else:
        target = bytes([_NAME]) + _with_length(host.encode())
    try:
        message = bytes([_VERSION, _CONNECT, 0]) + target + port.to_bytes(2)
        _, reply = _ask(sock, message, 2, deadline)
        if reply == _REFUSED_BY_SITE:
            detail = f"{host} refused the connection from the proxy {proxy}"
            raise PageError(Reason.CONNECTION, detail, retryable=True)
        if reply != _SUCCEEDED:
            raise no_tunnel(proxy, host, _PROBLEMS.get(reply, f"it answered {reply}"))
        # The reply ends with the address and the port that the proxy connected from.
        _, kind = _receive(sock, 2, deadline)
        size = {_IPV4: 4, _IPV6: 16}.get(kind) or _receive(sock, 1, deadline)[0]
        _receive(sock, size + 2, deadline)
    except OSError as error:
        raise no_tunnel(proxy, host, describe(error)) from None
    sock.settimeout(None)


def _with_length(text: bytes) -> bytes:
    return bytes([len(text)]) + text


def _ask(sock: socket.socket, message: bytes, answer_size: int, deadline: Deadline) -> bytes:
    sock.settimeout(deadline.remaining())
    sock.sendall(message)
    return _receive(sock, answer_size, deadline)


def _receive(sock: socket.socket, size: int, deadline: Deadline) -> bytes:
    data = b""
    while len(data) < size:
        sock.settimeout(deadline.remaining())
        if not (piece := sock.recv(size - len(data))):
            raise ConnectionError("it closed the connection")
        data += piece
    return data
