"""Each spider runs under Scrapy and under Crawlery, on the same site, and must give the same results."""

import json
import shutil
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from tests.support.commands import Shell, json_lines
from tests.support.server import Reply, held, html, redirect, text
from tests.support.waiting import eventually

pytest.importorskip("scrapy")

PROJECT = Path(__file__).with_name("project")


def bookshop(lists=3):
    flaky = Counter()

    def echo(hit):
        names = ("user-agent", "accept-language", "x-signature", "content-type", "referer")
        cookies = (
            sorted(hit.headers.get("cookie", "").split("; "))
            if hit.method == "GET" and hit.target == "/echo"
            else None
        )
        return text(json.dumps([hit.method, hit.body.decode(), cookies, *map(hit.headers.get, names)]))

    def fails_every_other_time(hit):
        flaky["hits"] += 1
        return Reply(status=503) if flaky["hits"] % 2 else text("at last")

    def listing(number):
        books = "".join(f'<a class="book" href="/book/{number * 4 + n}?b=1&a=2"></a>' for n in range(5))
        others = (f"/list/{(number + 1) % lists}", "/private", "http://elsewhere.invalid/")
        return html("list", books + "".join(f'<a class="other" href="{href}"></a>' for href in others))

    def other(hit):
        if hit.target.startswith("/book/"):
            title = f"Tpyo {int(hit.target[6:].partition('?')[0]) // 2}"
            return html("book", f'<meta name="robots" content="noindex"><h1>{title}</h1>')
        return echo(hit) if hit.target.startswith("/echo") else Reply("Not here", 404)

    def origin(hit):
        return f"http://{hit.headers['host']}"

    return {
        **{f"/list/{number}": listing(number) for number in range(lists)},
        "/robots.txt": lambda hit: text(f"User-agent: *\nDisallow: /private\nSitemap: {origin(hit)}/map.xml"),
        "/map.xml": lambda hit: Reply(
            f"<urlset><url><loc>{origin(hit)}/book/8</loc></url></urlset>", type="text/xml"
        ),
        "/feed.xml": Reply(
            "<rss><item><title>A</title></item><item><title>B</title></item></rss>", type="text/xml"
        ),
        "/feed.csv": Reply("title,price\nA,1\nB,2\n", type="text/csv"),
        "/login": html(
            "login", "<form method=post action=/echo?form><input name=token value=7><input name=user></form>"
        ),
        "/set?a": Reply(headers=["Set-Cookie: jar=a"]),
        "/set?b": Reply(headers=["Set-Cookie: jar=b"]),
        "/cover.txt": text("a cover"),
        "/gone": Reply("Gone", 410),
        "/flaky": fails_every_other_time,
        "/down": Reply(status=500),
        "/teapot": Reply(status=418),
        "/moved": redirect("/echo?moved"),
        "/refresh": html("wait", '<meta http-equiv="refresh" content="0; url=/echo?refreshed">'),
        "*": other,
    }


def results(folder, items):
    """The items, and the files that the spider and its pipelines wrote."""
    files = [*folder.glob("*.json"), *folder.glob("downloads/*/*")]
    for item in items:
        for file in item.get("files", ()):
            # This says whether another item had the file first.
            del file["status"]
    return sorted(json.dumps(item, sort_keys=True) for item in items), {
        file.name: file.read_text() for file in files
    }


def under_scrapy(tmp_path, name, site):
    with Shell(shutil.copytree(PROJECT, tmp_path / "scrapy")) as shell:
        command = ["-m", "scrapy", "crawl", name, "-a", f"site={site.url('')}", "-O", "items.jsonl"]
        shell.start(*command, program=sys.executable).finish()
        return results(shell.folder, shell.read_items("items.jsonl"))


@pytest.fixture
def project(shell):
    shutil.copytree(PROJECT, shell.folder, dirs_exist_ok=True)
    return shell


@pytest.mark.parametrize(
    "name",
    [
        "tour",
        "stateful",
        *(
            pytest.param(name, marks=pytest.mark.long)
            for name in ("rules", "sitemap", "xml", "csv", "closing")
        ),
    ],
)
def test_a_spider_gives_the_same_results(project, serve, tmp_path, name):
    site = serve(bookshop())
    expected = under_scrapy(tmp_path, name, site)
    assert expected[0]
    done = project.run(
        "run", f"scrapy:{name}", "--arg", f"site={site.url('')}", "--retry-delay", 0, "-o", "-"
    )
    assert results(project.folder, json_lines(done.stdout)) == expected
    assert "Traceback" not in done.stderr


@pytest.mark.long
@pytest.mark.parametrize("name", ["tour", "rules"])
def test_workers_that_are_killed_give_the_same_results_and_so_does_a_reparse(
    project, redis_server, serve, tmp_path, name
):
    site, gate = serve(bookshop(lists=40)), threading.Event()
    expected = under_scrapy(tmp_path, name, site)
    site.routes["/list/20"] = held(gate, site.routes["/list/20"])
    project.environment["CRAWLERY_REDIS_URL"] = redis_server.url
    workers, argument = project.start("worker", "--workers", 2), f"site={site.url('')}"
    project.run(
        "seed", f"scrapy:{name}", "--arg", argument, "--name", "books", "--retry-delay", 0, "--archive"
    )
    eventually(lambda: len(site.hits_of("/list/20")) == 2, "the crawl to be half done")
    for worker in workers.workers():
        worker.kill()
    gate.set()
    project.run("wait", "books")
    assert results(project.folder, project.items("books")) == expected

    (project.folder / "count.json").unlink(missing_ok=True)
    site.hits.clear()
    reparsed = project.run("reparse", "books", "--arg", argument, "-o", "-")
    items, files = results(project.folder, json_lines(reparsed.stdout))
    assert (items, files, site.hits) == (*expected, []), set(items) ^ set(expected[0])
