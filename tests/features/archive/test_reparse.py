"""A reparse takes the path of the live crawl, and its result is a run like any other."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest
from fastwarc.warc import ArchiveIterator, WarcRecordType

from tests.support.commands import json_lines
from tests.support.server import HANG_UP, Reply, html, links, redirect, text
from tests.support.waiting import eventually

SPIDER = """
import os

options = {"sitemaps": True, "max_depth": 3, "retries": 0, "exclude": "excluded"}

def start(site):
    yield site

def parse(page):
    if page.url.endswith(".png"):
        yield {"file": page.save()}
    elif page.select("form"):
        yield page.submit("form", {"password": os.environ["PASSWORD"]}, parse_account)
    else:
        yield {"title": page.text("title").upper(), "odd": page.headers.get("X-Odd")}
        yield from (page.follow(link) for link in page.links())

def parse_account(page):
    yield {"account": page.text("title")}

def on_error(request, error):
    yield {"error": error.reason, "status": error.status}
"""
PICTURE = bytes(range(256)) * 9
SECRETS = [b"hunter2", b"header-secret", b"session-secret", b"auth-secret"]


def tangled_site(serve):
    """Something of everything that a request can come to."""
    stranger = serve()
    site = serve()

    def with_cookie(name, page, otherwise):
        return lambda hit: page if f"{name}=" in hit.headers.get("cookie", "") else otherwise

    def cached(page):
        return lambda hit: Reply(status=304) if hit.headers.get("if-none-match") == '"1"' else page

    targets = "moved gone broken silent private excluded bounce loop login a.png deep1 untitled zipped"
    home = links(*(f"/{name}" for name in targets.split()), stranger.url("/"))
    site.routes |= {
        "/robots.txt": text(f"User-agent: *\nDisallow: /private\nSitemap: {site.url('/map.xml')}"),
        "/map.xml": Reply(f"<urlset><url><loc>{site.url('/listed')}</loc></url></urlset>", type="text/xml"),
        "/": cached(html("home", home, 'ETag: "1"', "X-Odd: caf\xe9")),
        "/listed": html("listed"),
        "/moved": redirect("/target", status=301),
        "/target": html("target"),
        "/broken": Reply("oops", 500),
        "/silent": HANG_UP,
        "/bounce": with_cookie("seen", html("bounced"), redirect("/bounce", "Set-Cookie: seen=1")),
        "/loop": redirect("/loop"),
        "/login": html(
            "login", "<form method=post action=/in><input type=hidden name=t value=7><input name=password>"
        ),
        "/in": redirect("/account", "Set-Cookie: session=session-secret", status=303),
        "/account": with_cookie("session", html("orders"), Reply(status=403)),
        "/a.png": Reply(PICTURE, type="image/png"),
        "/untitled": Reply("<p>The parser fails here"),
        "/zipped": Reply(gzip.compress(b"<title>zipped</title>"), headers=["Content-Encoding: gzip"]),
        **{f"/deep{n}": html(f"deep{n}", links(f"/deep{n + 1}")) for n in range(1, 5)},
    }
    return site


def outcome(shell, run):
    records = json_lines(shell.run("export", "shop", "--pages", "--run", run).stdout)
    varying = {"seconds": None, "attempts": None}
    return sorted(json.dumps(record | varying) for record in records)


def unordered(items):
    return sorted(map(json.dumps, items))


@pytest.mark.parametrize("store", ["sqlite", pytest.param("postgres", marks=pytest.mark.long)])
def test_a_reparse_repeats_a_tangled_crawl_and_is_a_run_like_any_other(shell, serve, store, request):
    if store == "postgres":
        shell.environment["CRAWLERY_STORE_URL"] = request.getfixturevalue("postgres_url")
    site = tangled_site(serve)
    shell.environment["PASSWORD"] = "hunter2"
    command = ["shop.py", "--name", "shop", "--arg", f"site={site.origin}", "--archive"]
    command += ["--header", "X-Key: header-secret", "--auth", "me:auth-secret"]
    shell.write("shop.py", SPIDER)
    live = shell.crawl(*command)
    status, hits = shell.status("shop"), len(site.hits)
    assert {"account": "orders"} in live
    assert {"BOUNCED", "LISTED", "TARGET", "ZIPPED", "DEEP3"} < {item.get("title") for item in live}
    assert {"http_404", "http_500", "connection", "redirect_loop", "parser_error"} <= set(
        status["reasons"]["failed"]
    )
    assert set(status["not_followed"]) == {"excluded", "out_of_scope", "too_deep"}
    assert status["reasons"]["skipped"] == {"robots": 1}

    # A spider that goes nowhere must not narrow the archive that its run hands on.
    shell.write("narrow.py", "def parse(page):\n    yield page.follow('/never-fetched')")
    narrow = shell.run("reparse", "shop", "narrow.py", "--workers", 1)
    assert f"could not answer 1 request:\n    GET {site.url('/never-fetched')}" in narrow.stderr
    shell.run("prune", "shop", "--run", 2, code=1)

    shell.run("reparse", "shop", "shop.py", "--arg", f"site={site.origin}", "-o", "again.jsonl")
    assert len(site.hits) == hits
    assert unordered(shell.read_items("again.jsonl")) == unordered(live)
    assert [file.read_bytes() for file in (shell.folder / "files").iterdir()] == [PICTURE]
    assert outcome(shell, 3) == outcome(shell, 1)
    same = ("state", "discovered", "done", "failed", "skipped", "items", "pages", "reasons", "not_followed")
    now = shell.status("shop")
    assert ({name: now[name] for name in same}, now["run"]) == ({name: status[name] for name in same}, 3)

    assert "Dropped 2 runs" in shell.run("prune", "shop", "--keep", 1).stderr
    assert unordered(shell.crawl(*command, "-o", "shop.warc")) == unordered(live)
    assert next(hit for hit in site.hits[hits:] if hit.target == "/").headers["if-none-match"] == '"1"'
    check_warc(shell.folder / "shop.warc", site)
    if store == "sqlite":
        with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite")) as database:
            kept = repr(
                database.execute("SELECT data, setup FROM crawlery_captures, crawlery_runs").fetchall()
            )
        assert not [secret for secret in SECRETS if secret.decode() in kept]


def check_warc(path, site):
    raw = path.read_bytes()
    assert not [secret for secret in (*SECRETS, b"Cookie", b"Authorization") if secret in raw]
    assert b"X-Odd: caf\xe9\r\n" in raw
    with path.open("rb") as file:
        found = {
            record.headers["WARC-Target-URI"]: (record.http_headers.status_code, record.reader.read())
            for record in ArchiveIterator(file, record_types=WarcRecordType.response)
        }
    assert found[site.url("/")][0] == 200
    assert found[site.url("/a.png")] == (200, PICTURE)
    assert found[site.url("/zipped")] == (200, b"<title>zipped</title>")
    assert (found[site.url("/moved")], found[site.url("/broken")]) == ((301, b""), (500, b"oops"))
    assert b"Content-Encoding" not in raw


TROUBLESOME = """
import os, pathlib, time

options = {"parse_timeout": 3}

def parse(page):
    print("chatter")
    title = page.text("title")
    if title == "dies":
        os._exit(1)
    if title == "hangs":
        pathlib.Path("hanging").touch()
        time.sleep(600)
    yield {"title": title}
    yield from (page.follow(link) for link in page.links())
"""


def test_a_reparse_survives_bad_pages_and_a_killed_one_leaves_no_trace(shell, serve):
    pages = {f"/{name}": html(name) for name in ("dies", "hangs", "fine")}
    site = serve(
        {"/": html("home", links(*pages, "/a.pdf")), **pages, "/a.pdf": Reply("%PDF", type="application/pdf")}
    )
    first = shell.crawl(site.origin, "--name", "site", "--archive", "--serial")
    shell.write("spider.py", TROUBLESOME)

    killed = shell.start("reparse", "site", "spider.py")
    eventually((shell.folder / "hanging").exists, "the reparse to be under way")
    killed.process.kill()
    eventually(lambda: not shell.processes(), "its processes to end")

    done = shell.run("reparse", "site", "spider.py", "-o", "-", "--key", "titel", "--no-strict")
    assert 'by their page, since --key is "titel"' in done.stderr
    kept = [item for item in first if item["title"] in ("dies", "hangs")]
    assert json_lines(done.stdout) == [{"title": "home"}, {"title": "fine"}, *kept]
    assert "run 1 of site as run 2" in done.stderr
    assert "Failed: 2 crashed" in done.stderr
    # The built-in spider did not download it.
    assert f"could not answer 1 request:\n    GET {site.url('/a.pdf')}" in done.stderr
    assert "0 added, 2 changed, 0 removed; 2 not checked" in done.stderr

    assert "is a reparse" in shell.run("retry", "site", code=1).stderr

    shell.write("elsewhere.py", f"start = ['{site.url('/other')}']\ndef parse(page): pass")
    assert "holds none of the seeds" in shell.run("reparse", "site", "elsewhere.py", code=1).stderr
    listed = json.loads(shell.run("runs", "site", "--json").stdout)
    assert [(run["run"], run["complete"], run["items"]) for run in listed] == [(1, True, 4), (2, True, 4)]
    assert "run 3" in shell.run("seed", site.origin, "--name", "site").stderr
