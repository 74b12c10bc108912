"""A real site, against another crawler."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.programs import need

pytestmark = pytest.mark.long

DOCS = Path("/usr/share/doc/python3.11/html")


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        self.server.log.append((self.path, code))

    def log_error(self, *_):
        pass


def test_pythons_documentation_gives_the_pages_that_wget_finds(shell, tmp_path):
    wget = need("wget")
    if not (DOCS / "index.html").exists():
        pytest.skip("Debian's python3.11-doc is not installed")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=DOCS)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin, server.log = f"http://127.0.0.1:{server.server_port}", []
        try:
            mirror = [wget, "-q", "-r", "-l", "inf", "--follow-tags=a", "-nH", "-P", tmp_path / "mirror"]
            subprocess.run([*mirror, f"{origin}/index.html"], env=shell.environment, timeout=120)
            server.log = []
            shell.run("run", f"{origin}/index.html", "--rate", 0, "-o", "pages.jsonl")
        finally:
            server.shutdown()
    found = sorted(
        f"{origin}/{p.relative_to(tmp_path / 'mirror')}" for p in tmp_path.glob("mirror/**/*.html")
    )
    assert len(found) > 500
    assert sorted(item["url"] for item in shell.read_items("pages.jsonl")) == found
    assert len(server.log) == len(set(server.log))
    assert shell.processes() == []
