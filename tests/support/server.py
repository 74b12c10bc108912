"""An HTTP(S) server on loopback that sends exactly the bytes it is told to, and logs every request.

with Server({"/": html("home", links("/a")), "/a": in_turn(Reply(status=503), html("a"))}) as server:
    crawl(server.url("/"))
    assert server.targets() == ["/robots.txt", "/", "/a", "/a"]
"""

import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BufferedReader
from typing import Self

import trustme


@dataclass(frozen=True)
class Hit:
    """One request, as it arrived."""

    time: float
    method: str
    target: str
    # Names are in lower case; values are the raw bytes read as Latin-1.
    headers: dict[str, str]
    body: bytes
    # Which connection carried it, counting from 1.
    connection: int
    # How many requests were waiting for their answer when it came, itself included.
    at_once: int


@dataclass(frozen=True)
class Reply:
    """A well-formed response. A body that is not bytes or text is streamed until it or the client ends."""

    body: bytes | str | Iterable[bytes] = b""
    status: int = 200
    type: str | None = "text/html"
    # Whole lines, such as "Location: /next". Text is sent as Latin-1.
    headers: Sequence[str | bytes] = ()
    # A Content-Length other than the true one; the connection is closed after the body.
    length: int | None = None
    delay: float = 0
    chunked: bool = False
    close: bool = False


@dataclass(frozen=True)
class Raw:
    """Bytes sent as they are, status line and all. `then` is "close", "reset", "hang" or "keep"."""

    data: bytes | Iterable[bytes] = b""
    then: str = "close"


Route = Reply | Raw | Callable[[Hit], "Route"]

HANG = Raw(then="hang")
HANG_UP = Raw(then="close")
RESET = Raw(then="reset")
NOT_FOUND = Reply("not found", 404, "text/plain")


def html(title: str, body: str = "", *headers: str | bytes) -> Reply:
    return Reply(f"<!doctype html><title>{title}</title>{body}", 200, "text/html; charset=utf-8", headers)


def links(*hrefs: str) -> str:
    return "".join(f'<a href="{href}">link</a>' for href in hrefs)


def text(body: str | bytes, status: int = 200) -> Reply:
    return Reply(body, status, "text/plain")


def redirect(location: str | bytes, *headers: str | bytes, status: int = 302) -> Reply:
    return Reply(status=status, headers=[b"Location: " + _latin1(location), *headers])


def in_turn(*routes: Route) -> Route:
    """Answer with each route once, then keep to the last."""
    left = iter(routes)
    return lambda hit: next(left, routes[-1])


def held(until: threading.Event, route: Route) -> Route:
    """Answer only once the event is set."""

    def wait(hit: Hit) -> Route:
        return route if until.wait(120) else HANG_UP

    return wait


def drip(data: bytes, gap: float = 0.02) -> Iterator[bytes]:
    """The data, a byte at a time."""
    for byte in data:
        yield bytes([byte])
        time.sleep(gap)


def endless(chunk: bytes = b"x" * 65536, gap: float = 0) -> Iterator[bytes]:
    while True:
        yield chunk
        time.sleep(gap)


@cache
def authority() -> trustme.CA:
    """The certificate authority behind every `Server(tls=True)`."""
    return trustme.CA()


def ca_pem() -> str:
    return authority().cert_pem.bytes().decode()


class Server:
    """Serves `routes`, by exact request target, from the moment it is made. "*" catches the rest.

    With `tls`, its certificate is for `names` (by default its address and localhost), signed by `ca_pem()`.
    `tls` may also be a context of the test's own.
    """

    def __init__(
        self,
        routes: Mapping[str, Route] | None = None,
        *,
        address: str = "127.0.0.1",
        port: int = 0,
        tls: bool | ssl.SSLContext = False,
        names: Sequence[str] = (),
    ) -> None:
        is_cut_off = [name for _, name in socket.if_nameindex()] == ["lo"]
        assert address.startswith("127.") or address == "::1" or is_cut_off, "tests stay on loopback"
        self.routes: dict[str, Route] = dict(routes or {})
        self.hits: list[Hit] = []
        self.connections = 0
        self._tls = _tls_context(names or (address, "localhost")) if tls is True else tls
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._unanswered: set[int] = set()
        self._closed = threading.Event()
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, port), family=family, backlog=1024)
        self.address = address
        self.port: int = self._listener.getsockname()[1]
        self.host = f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"
        self.origin = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self._accept, daemon=True).start()

    def url(self, target: str = "/") -> str:
        return self.origin + target

    def targets(self) -> list[str]:
        return [hit.target for hit in self.hits]

    def hits_of(self, target: str) -> list[Hit]:
        return [hit for hit in self.hits if hit.target == target]

    @property
    def most_at_once(self) -> int:
        return max((hit.at_once for hit in self.hits), default=0)

    @property
    def open_connections(self) -> int:
        return len(self._open)

    def drop_connections(self) -> None:
        with self._lock:
            for connection in self._open:
                with suppress(OSError):
                    # The plain socket's method, since an SSLSocket's would unwrap it under its reader.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close(self) -> None:
        self._closed.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.drop_connections()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=(connection, self.connections), daemon=True).start()

    def _serve(self, connection: socket.socket, number: int) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with self._lock:
                self._open.add(connection)
            with connection.makefile("rb") as reader:
                while (hit := self._read(reader, number)) and self._answer(connection, hit):
                    pass
        except OSError:
            pass  # Clients hang up on routes that misbehave.
        finally:
            with self._lock:
                self._open.discard(connection)
                self._unanswered.discard(number)
                connection.close()

    def _read(self, reader: BufferedReader, number: int) -> Hit | None:
        method, _, rest = reader.readline().decode("latin-1").partition(" ")
        arrived = time.time()
        if not rest or self._closed.is_set():
            return None
        headers: dict[str, str] = {}
        while line := reader.readline().rstrip(b"\r\n").decode("latin-1"):
            name, _, value = line.partition(":")
            name, value = name.lower(), value.strip(" ")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        body = reader.read(int(headers.get("content-length", 0)))
        with self._lock:
            self._unanswered.add(number)
            hit = Hit(arrived, method, rest.rpartition(" ")[0], headers, body, number, len(self._unanswered))
            self.hits.append(hit)
        return hit

    def _answer(self, connection: socket.socket, hit: Hit) -> bool:
        """Send the route's answer, and say whether the connection stays open."""
        route = self.routes.get(hit.target) or self.routes.get("*") or NOT_FOUND
        while callable(route):
            route = route(hit)
        if isinstance(route, Reply):
            self._closed.wait(route.delay)
            route = _on_the_wire(route, hit)
        if isinstance(route.data, bytes) and route.then != "hang":
            # Before sending, or the client's next request could be counted beside this one.
            self._unanswered.discard(hit.connection)
        for piece in [route.data] if isinstance(route.data, bytes) else route.data:
            connection.sendall(piece)
        if route.then == "hang":
            while connection.recv(65536):
                pass
        elif route.then == "reset":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._unanswered.discard(hit.connection)
        return route.then == "keep"


def _on_the_wire(reply: Reply, hit: Hit) -> Raw:
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    lines: list[str | bytes] = [f"HTTP/1.1 {reply.status} Status", *reply.headers]
    is_asked_to_close = hit.headers.get("connection") == "close"
    close = reply.close or is_asked_to_close or not (reply.chunked or isinstance(body, bytes))
    if reply.type:
        lines.append(f"Content-Type: {reply.type}")
    if close:
        lines.append("Connection: close")
    if reply.chunked:
        lines.append("Transfer-Encoding: chunked")
        body = _chunks([body] if isinstance(body, bytes) else body)
    elif reply.length is not None:
        lines.append(f"Content-Length: {reply.length}")
    elif isinstance(body, bytes):
        lines.append(f"Content-Length: {len(body)}")
    head = b"\r\n".join(map(_latin1, lines)) + b"\r\n\r\n"
    then = "close" if close or reply.length is not None else "keep"
    if hit.method == "HEAD" or reply.status in (204, 304):
        return Raw(head, then)
    if isinstance(body, bytes):
        return Raw(head + body, then)
    return Raw((piece for part in ([head], body) for piece in part), then)


def _chunks(pieces: Iterable[bytes]) -> Iterator[bytes]:
    yield from (b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces if piece)
    yield b"0\r\n\r\n"


def _latin1(value: str | bytes) -> bytes:
    return value.encode("latin-1") if isinstance(value, str) else value


def _tls_context(names: Sequence[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority().issue_cert(*names).configure_cert(context)
    return context
