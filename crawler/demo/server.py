"""Serves the sample site from a background thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

from crawler.demo.pages import DemoRequest, respond
from crawler.errors import CrawleryError


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        body = self.rfile.read(int(length)) if length.isdecimal() else b""
        response = respond(DemoRequest(self.command, self.path, self.headers.get("Cookie", ""), body))
        self.send_response(response.status)
        for name, value in {"Content-Type": response.content_type, **response.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_HEAD = do_POST = do_GET

    def handle(self) -> None:
        # A crawler closes the connection when it does not want a response's body.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, because log lines would break up the crawl's progress display."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self) -> None:
        # HTTPServer would look up the machine's name here, which takes seconds without a network.
        TCPServer.server_bind(self)


@contextmanager
def demo_site(port: int = 0) -> Iterator[str]:
    """Serve the sample site on loopback, by default on a free port, and yield its origin."""
    try:
        server = _Server(("127.0.0.1", port), _Handler)
    except (OSError, OverflowError) as error:
        raise CrawleryError(
            f"cannot serve the sample site on port {port} ({error}); choose another"
        ) from None
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(0.05,), name="demo-site", daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()
