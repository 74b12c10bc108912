"""The archive on a real site: Python's documentation, behind the standard library's server."""

import gzip
import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType

from tests.support.commands import PROGRAMS, Shell, json_lines

pytestmark = pytest.mark.long

DOCS = Path("/usr/share/doc/python3.11/html")
EDITED = ["/library/json.html", "/tutorial/index.html", "/glossary.html"]
ADDED, REMOVED = "/tutorial/added.html", "/library/tty.html"
SPIDER = """
start = ["{origin}/index.html"]

def parse(page):
    yield {{"url": page.url, "heading": page.text("{selector}")}}
    # Most links differ only in their fragment, and a request for each would take most of the test's time.
    for href in sorted({{a.attr("href").partition("#")[0] for a in page.select("a[href]")}}):
        if href.endswith(".html"):
            yield page.follow(href)
"""


@contextmanager
def served(folder):
    answers = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code, size=None):
            answers.append((self.path, int(code)))

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", answers
        finally:
            server.shutdown()


def edit(site):
    for path in EDITED:
        file = site / path[1:]
        link = '<a href="added.html">new</a>' if path == "/tutorial/index.html" else ""
        file.write_text(
            file.read_text().replace("<title>", "<title>Edited ").replace("</body>", link + "</body>")
        )
    (site / ADDED[1:]).write_text("<title>Added</title><h1>New</h1>")
    (site / REMOVED[1:]).unlink()
    for path in (*EDITED, ADDED):
        os.utime(site / path[1:], (1_700_000_000, 1_700_000_000))


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    """Two archived runs with edits between them, and a live crawl with another selector. Then no server."""
    if not DOCS.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's package python3.11-doc")
    folder = tmp_path_factory.mktemp("docs")
    site = shutil.copytree(DOCS, folder / "site", ignore=shutil.ignore_patterns("_s*"))
    for file in site.rglob("*.html"):
        os.utime(file, (1_600_000_000, 1_600_000_000))
    with Shell(folder / "home") as shell:
        with served(site) as (origin, answers):
            shell.write("docs.py", SPIDER.format(origin=origin, selector="title"))
            first = shell.crawl("docs.py", "--archive")
            edit(site)
            answers.clear()
            second = shell.crawl("docs.py", "--archive")
            recrawl = list(answers)
            shell.write("docs.py", SPIDER.format(origin=origin, selector="h1"))
            live = shell.crawl("docs.py", "--name", "live")
        yield SimpleNamespace(shell=shell, site=site, first=first, second=second, recrawl=recrawl, live=live)


def test_a_recrawl_downloads_only_what_differs_and_changes_lists_exactly_that(crawled):
    assert len(crawled.first) == len(crawled.second) > 500
    assert sorted(path for path, status in crawled.recrawl if status == 200) == sorted([*EDITED, ADDED])
    assert sum(status == 304 for _, status in crawled.recrawl) == len(crawled.second) - 4

    changes = json_lines(crawled.shell.run("changes", "docs", "--to", 2, "--json").stdout)
    assert sorted((change["change"], urlsplit(change["url"]).path) for change in changes) == sorted(
        [("added", ADDED), ("removed", REMOVED), *(("changed", path) for path in EDITED)]
    )
    for change in changes:
        if change["change"] == "changed":
            assert change["fields"] == ["heading"]
            assert change["new"]["heading"] == "Edited " + change["old"]["heading"]


def test_a_reparse_with_the_server_off_gives_the_items_of_a_live_crawl(crawled):
    done = crawled.shell.run("reparse", "docs", "--run", 2, "-o", "-")
    assert sorted(map(json.dumps, json_lines(done.stdout))) == sorted(map(json.dumps, crawled.live))
    assert f'"heading" changed on {len(crawled.live)} items' in done.stderr


def test_an_independent_reader_gets_every_body_back_from_the_warc(crawled):
    crawled.shell.run("export", "docs", "--run", 2, "-o", "docs.warc.gz")
    warc = crawled.shell.folder / "docs.warc.gz"
    checked = subprocess.run([PROGRAMS / "warcio", "check", "-v", warc], capture_output=True, text=True)
    assert checked.returncode == 0
    assert checked.stdout.count("digest pass") > 2 * len(crawled.second)
    assert gzip.decompress(warc.read_bytes()).startswith(b"WARC/1.1\r\n")

    pages = []
    with warc.open("rb") as file:
        for record in ArchiveIterator(file, record_types=WarcRecordType.response):
            if record.http_headers.status_code == 200:
                pages.append(url := record.headers["WARC-Target-URI"])
                assert record.reader.read() == (crawled.site / urlsplit(url).path[1:]).read_bytes()
    assert sorted(pages) == sorted(item["url"] for item in crawled.second)
