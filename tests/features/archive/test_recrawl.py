"""Conditional requests, and the archive under faults."""

import json
import sqlite3
import threading
from contextlib import closing

from tests.support.commands import json_lines
from tests.support.server import Reply, held, html, links
from tests.support.sites import page_hits, titles, tree
from tests.support.waiting import eventually


def with_etag(page, **changes):
    reply = Reply(**vars(page) | {"headers": [*page.headers, 'ETag: "1"']} | changes)
    return lambda hit: Reply(status=304) if hit.headers.get("if-none-match") == '"1"' else reply


def asked_if_changed(site):
    asked = {hit.target for hit in site.hits if "if-none-match" in hit.headers}
    site.hits.clear()
    return asked


def test_validators_outlast_a_run_that_was_cut_short_and_one_that_failed(shell, serve):
    pages = {
        "/": with_etag(html("home", links("/a", "/odd", "/session", "/plain", "/unlinked"))),
        "/a": with_etag(html("a", links("/b"))),
        "/b": with_etag(html("b")),
        "/odd": with_etag(html("odd"), status=203),
        "/session": with_etag(html("session", "", "Set-Cookie: id=1")),
        "/plain": html("plain"),
        "/unlinked": with_etag(html("unlinked")),
    }
    site = serve(pages)
    command = [site.origin, "--name", "site", "--archive", "--retries", 0, "--new-run"]
    first = shell.crawl(*command, "--serial")
    assert asked_if_changed(site) == set()

    shell.crawl(*command, "--max-pages", 1, "--serial")
    assert asked_if_changed(site) == {"/"}
    site.routes |= {"/a": Reply(status=500), "/": html("home", links("/a", "/odd", "/session", "/plain"))}
    shell.crawl(*command, "--serial", code=3)
    cut_short = shell.run("changes", "site", "--to", 2)
    assert (cut_short.stdout, "6 not checked" in cut_short.stderr) == ("", True)
    assert shell.run("changes", "site", "--to", 3).stdout == ""
    shell.run("accept", "site")
    failed = shell.run("changes", "site")
    # The link to /unlinked may have moved to the page that failed.
    assert (failed.stdout, "3 not checked" in failed.stderr) == ("", True)

    site.routes |= pages
    site.hits.clear()
    last = shell.crawl(*command)
    # The last home page had no validator, and a 304 would not bring the session's cookie.
    assert asked_if_changed(site) == {"/a", "/b", "/odd", "/unlinked"}
    assert {item["title"]: item["status"] for item in last} == {
        item["title"]: item["status"] for item in first
    }
    assert [item["status"] for item in last if item["title"] == "odd"] == [203]


def test_a_worker_that_cannot_reach_the_store_fetches_whole_pages(cluster_shell, serve):
    shell, site = cluster_shell, serve({"/": with_etag(html("home"))})
    shell.crawl(site.origin, "--name", "site", "--archive", "--store", "here/results.db", "--serial")
    shell.run("seed", site.origin, "--name", "site", "--archive", "--store", "here/results.db", "--new-run")
    (shell.folder / "here").rename(shell.folder / "away")
    shell.start("worker", "--workers", 1)
    eventually(lambda: len(page_hits(site)) == 2, "the page to be fetched again")
    assert asked_if_changed(site) == set()

    (shell.folder / "away").rename(shell.folder / "here")
    shell.run("wait", "site")
    assert "1 response" in shell.run("export", "site", "-o", "site.warc.gz").stderr


def test_a_crawl_killed_with_its_workers_archives_each_page_once(shell, serve):
    go_on = threading.Event()
    routes = tree(120)
    site = serve({**routes, "/60": held(go_on, routes["*"]), "/119": html("119"), "/118": html("119")})
    command = ["run", site.origin, "--name", "site", "--archive", "--workers", 1, "--rate", 0]
    running = shell.start(*command)
    eventually(lambda: site.hits_of("/60"), "the crawl to be half done")
    for process in shell.processes():
        process.kill()
    running.finish(-9)
    go_on.set()
    shell.run(*command)
    site.close()

    done = shell.run("reparse", "site", "--content", "html", "--key", "url", "-o", "-")
    assert titles(json_lines(done.stdout)) == [*range(118), 119, 119]
    assert '"content" changed on 120 items' in done.stderr
    with closing(sqlite3.connect(shell.folder / ".crawlery/results.sqlite")) as database:
        counts = database.execute("SELECT count(*) FROM crawlery_captures GROUP BY run").fetchall()
        assert counts == [(120,), (120,)]
        assert database.execute("SELECT count(*) FROM crawlery_bodies").fetchall() == [(119,)]


def test_a_crawl_without_an_archive_says_what_is_missing(shell, serve):
    site = serve({"/": with_etag(html("home", "<p>1<p>2"))})
    shell.write("rows.py", "def parse(page):\n    return [{'n': n} for n in page.texts('p')]")
    shell.crawl("rows.py", site.origin, "--name", "rows", "--serial")
    assert "crawl it again with --archive" in shell.run("reparse", "rows", code=1).stderr
    assert "crawl it again with --archive" in shell.run("export", "rows", "-o", "a.warc.gz", code=1).stderr
    assert "records of --pages" in shell.run("export", "rows", "--pages", "-o", "folder/", code=2).stderr

    site.routes["/"] = with_etag(html("home", "<p>2<p>3"))
    shell.crawl("rows.py", site.origin, "--name", "rows", "--serial")
    assert asked_if_changed(site) == set()
    assert "--key FIELD" in shell.run("changes", "rows", code=2).stderr
    lines = shell.run("changes", "rows", "--key", "n", "--json").stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        {"change": "added", "url": site.url("/"), "fields": [], "old": None, "new": {"n": "3"}},
        {"change": "removed", "url": site.url("/"), "fields": [], "old": {"n": "1"}, "new": None},
    ]
