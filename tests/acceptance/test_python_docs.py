"""A real site, against another crawler."""

import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.lifetimes import SHORT_LIFETIMES
from tests.support.programs import need

pytestmark = pytest.mark.long

DOCS = Path("/usr/share/doc/python3.11/html")


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, code="-", size="-"):
        self.server.log.append((self.path, code))

    def log_error(self, *_):
        pass


@pytest.fixture
def docs(shell, tmp_path):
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


def test_pythons_documentation_gives_the_pages_that_wget_finds(shell, docs):
    shell.run("run", docs.home, "--rate", 0, "-o", "pages.jsonl")
    assert sorted(item["url"] for item in shell.read_items("pages.jsonl")) == docs.pages
    assert len(docs.log) == len(set(docs.log))
    assert shell.processes() == []


def test_a_resumed_crawl_of_it_is_whole_while_robots_txt_keeps_expiring(shell, docs):
    shell.environment |= SHORT_LIFETIMES
    command = ("run", docs.home, "--rate", 30, "-o", "pages.jsonl")
    shell.run(*command, "--max-pages", 12)
    shell.run(*command)
    assert sorted(item["url"] for item in shell.read_items("pages.jsonl")) == docs.pages
    assert docs.log.count(("/robots.txt", 404)) >= 5
