"""Python's own documentation, as Debian packages it, served on loopback."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.programs import need

DOCS = Path("/usr/share/doc/python3.11/html")


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        self.server.log.append((self.path, code))

    def log_error(self, *_):
        pass


@contextmanager
def python_docs(shell, tmp_path):
    """The server, with the URL of its `home` and the URLs of the `pages` that wget finds."""
    wget = need("wget")
    if not (DOCS / "index.html").exists():
        pytest.skip("Debian's python3.11-doc is not installed")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=DOCS)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin, server.log = f"http://127.0.0.1:{server.server_port}", []
        server.home, folder = f"{origin}/index.html", tmp_path / "mirror"
        try:
            mirror = [wget, "-q", "-r", "-l", "inf", "--follow-tags=a", "-nH", "-P", folder]
            subprocess.run([*mirror, server.home], env=shell.environment, timeout=120)
            server.pages = sorted(f"{origin}/{path.relative_to(folder)}" for path in folder.rglob("*.html"))
            assert len(server.pages) > 500
            server.log = []
            yield server
        finally:
            server.shutdown()
