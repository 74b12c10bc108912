"""Serves the sample site from a background thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from crawler.demo.pages import respond
from crawler.errors import CrawleryError


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        body = self.rfile.read(int(length)) if length.isdecimal() else b""
        cookies, authorization = (self.headers.get(name, "") for name in ("Cookie", "Authorization"))
        response = respond(self.command, self.path, cookies, authorization, body)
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


class _Server(ThreadingTCPServer):
    """Unlike HTTPServer, this does not look up the machine's name, which takes seconds without a network."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128


@contextmanager
def demo_site(port: int = 0) -> Iterator[str]:
    """Serve the sample site on loopback, by default on a free port, and yield its origin."""
    try:
        server = _Server(("127.0.0.1", port), _Handler)
    except OSError as error:
        raise CrawleryError(
            f"cannot serve the sample site on port {port} ({error}); choose another"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), name="demo-site", daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
