"""`crawlery report`, as Chromium shows it."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import sync_playwright

from crawler.model.record import Commit, Record
from crawler.report.overview import MAX_FAILURES, read_overview
from crawler.report.page import render_report
from crawler.store.store import Store
from tests.support.commands import Shell
from tests.support.postgres import Postgres
from tests.support.programs import need
from tests.support.server import HANG_UP, Reply, Server, html, links, text

MARKUP = '<img src=x onerror="document.title=1"></td><script>alert(1)</script> & <b>bold</b>'


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    routes = {
        "/robots.txt": text("User-agent: *\nDisallow: /private"),
        "/": html(MARKUP, links("/about", "/gone", "/private", "https://elsewhere.test/")),
        "/about": html("About", '<meta name="description" content="Us">' + links("/dead")),
        "/dead": HANG_UP,
    }
    with (
        Server(routes) as site,
        Server({"/": Reply("<title>Slow</title>", delay=1.5)}, address="127.0.0.2") as slow,
        Shell(tmp_path_factory.mktemp("report")) as shell,
    ):
        shell.crawl(site.url(), slow.url(), "--name", "shop", "--retries", 0)
        yield shell, site, slow


def test_the_report_shows_the_crawl_and_keeps_markup_as_text(crawled):
    shell, site, slow = crawled
    shell.run("report", "shop", "-o", "shop.html")
    address, loaded = (shell.folder / "shop.html").as_uri(), []
    with sync_playwright() as playwright:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        page = playwright.chromium.launch(executable_path=need("chromium"), args=flags).new_page()
        page.on("request", lambda request: loaded.append(request.url))
        page.goto(address)

        def rows(section):
            found = page.locator(f"#{section} tbody tr").all()
            return [[cell for cell in row.locator("td").all_inner_texts() if cell] for row in found]

        assert page.title() == "shop, run 1 · Crawlery"
        assert page.inner_text("#totals").split() == "3 done 2 failed 1 skipped 3 items".split()  # noqa: SIM905
        assert page.locator("#progress polygon.done").bounding_box()["height"] > 20
        assert sorted(rows("statuses")) == [["200 OK", "3"], ["404 Not Found", "1"], ["No response", "1"]]
        assert rows("depths") == [["0", "2"], ["1", "3"], ["2", "1"]]
        assert rows("skips") == [["robots", "1"]]
        assert rows("links-not-followed") == [["out_of_scope", "1"]]
        assert [row[:2] for row in rows("slow-hosts")] == [[slow.origin, "1"], [site.origin, "3"]]
        assert ["description", "3", "1", "33%"] in rows("fields")
        referrers = {url: re.split(r"\n+", referrer) for url, _, referrer in rows("broken-links")}
        assert referrers == {
            site.url("/gone"): [site.url(), MARKUP],
            site.url("/dead"): [site.url("/about"), "About"],
        }
        assert page.locator("img, script, td b").count() == 0
    assert loaded == [address]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["shop", "-o", "items.jsonl"], 2, "must end with .html"),
        (["shop", "-o", "missing/report.html"], 1, "there is no folder"),
        (["shop", "--run", 7], 1, "has no run 7"),
    ],
)
def test_a_report_that_cannot_be_written_is_one_line(crawled, arguments, code, message):
    (line,) = crawled[0].run("report", *arguments, code=code).stderr.splitlines()
    assert message in line


def overview_of(url, commits):
    with Store.open(str(url), create=True) as store:
        store.begin_run("shop", 1, "run")
        store.write("run", commits)
        return read_overview(store, "run")


def test_sqlite_and_postgresql_give_the_same_figures(tmp_path):
    origins = ("http://a", "https://b.test:8443", "http://[::1]")
    records = [
        Record(n, f"{origins[n % 3]}/x/{n}", "done", status=200, fetched_at=1e9 + n * n / 7, seconds=n % 3)
        for n in range(90)
    ]
    commits = [Commit(record.id + 1, record, ['{"title":"t"}']) for record in records]
    commits.append(Commit(99, Record(99, "http://a/", "failed", fetched_at=1e9, referrer="http://a/x/0")))
    figures = overview_of(tmp_path / "results.sqlite", commits)
    with Postgres() as postgres:
        assert overview_of(postgres.new_database(), commits) == figures
    assert [(host.origin, host.mean_seconds) for host in figures.slow_hosts] == [
        (origins[n], n) for n in (2, 1, 0)
    ]
    for point in figures.progress[1:-1]:
        assert point.outcomes["done"] == sum(r.fetched_at + r.seconds - 1e9 < point.seconds for r in records)
    assert figures.outcomes == {"done": 90, "failed": 1}
    assert figures.referrer_titles[figures.failures[0].referrer] == "t"


def test_a_run_with_nothing_in_it_has_a_report(tmp_path):
    assert "No request has ended" in render_report(
        "shop", 1, overview_of(tmp_path / "results.sqlite", []), ""
    )


def test_a_report_is_bounded_and_says_what_it_leaves_out(tmp_path):
    odd = r'{"<i>\ud800\u001b":1}'
    commits = [
        Commit(n + 1, Record(n, f'http://a/"><i>{n}', "failed", "http_404", "<i>" * 999, depth=n), [odd])
        for n in range(MAX_FAILURES + 500)
    ]
    page = render_report("<i>", 1, overview_of(tmp_path / "results.sqlite", commits), "<i>")
    assert "The first 1,000 of 1,500" in page
    assert "20 or more" in page
    assert "<i>" not in page
    assert "\x1b" not in page
    assert len(page.encode()) < 1_500_000


def test_the_command_that_a_report_suggests_lists_all_of_that_runs_failures(shell):
    record = Record(0, "http://a/", "failed", "dns")
    overview_of(
        shell.folder / "kept.sqlite", [Commit(n + 1, replace(record, id=n)) for n in range(MAX_FAILURES + 1)]
    )
    page = shell.run("report", "shop", "-o", "-", "--state", "elsewhere", "--store", "kept.sqlite").stdout
    suggested = re.search("`crawlery (failed shop --run 1 --state .*?)`", page)[1]
    assert len(shell.run(*suggested.split()).stdout.splitlines()) == MAX_FAILURES + 1
