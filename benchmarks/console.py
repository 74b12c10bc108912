"""How quickly the console's screens answer, with many crawls and with very large runs."""

import re
import tempfile
import time
from html import unescape
from statistics import median

import requests

from tests.support.commands import Shell
from tests.support.postgres import Postgres
from tests.support.server import Reply, Server, html
from tests.support.serving import KEY, LOCAL, Served

_ITEMS_ON_A_PAGE, _REPEATS = 100, 10
# Each page gives its items without reading anything. One price in a hundred changes from run to run.
_SPIDER = """
def start(site, pages):
    gone = [f"{site}/gone/{number}" for number in range(int(pages) // 100)]
    return [f"{site}/list/{number}" for number in range(int(pages))] + gone

def parse(page):
    first = 100 * int(page.url.rpartition("/")[2])
    for number in range(first, first + 100):
        yield {
            "sku": f"K-{number:07}",
            "name": f"Enamel kettle with a wooden handle, model {number}",
            "price": number * 7919 % 100_000 / 100 + (int(page.text("title")) if number == first else 0),
            "stock": "In stock" if number % 9 else "Sold out",
            "url": f"https://shop.example/kitchen/kettles/enamel-kettle-{number}",
            "description": "Holds two litres, suits every kind of hob, and whistles when the water boils.",
        }
"""
_IS_LOADING = re.compile(r'class="loading"[^>]*hx-get="([^"]*)"')


def screens(size):
    with Postgres() as postgres:
        return {"SQLite": _measure(size), "PostgreSQL": _measure(size, "--store", postgres.new_database())}


def _measure(size, *store):
    crawls, pages, version = int(200 * size), int(10_000 * size), [1]

    def answer(hit):
        return Reply(status=404) if hit.target.startswith("/gone") else html(str(version[0]))

    with (
        tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder,
        Shell(folder) as shell,
        Server({"/robots.txt": Reply(status=404), "*": answer}) as site,
        requests.Session() as session,
    ):
        server = Served(shell, *LOCAL, "--workers", 2, *store)
        for _ in range(3):
            for number in range(1, crawls):
                server.post("/api/crawls", {"name": f"small-{number}", "urls": [site.url(f"/{number}")]})
            for number in range(1, crawls):
                server.wait(f"small-{number}")
        arguments = (
            "--arg",
            f"site={site.origin}",
            "--arg",
            f"pages={pages}",
            "--name",
            "large",
            "--rate",
            0,
        )
        for version[0] in (1, 2):
            shell.run("seed", shell.write("large.py", _SPIDER), *arguments, *store)
            shell.run("wait", "large", *store, seconds=3000)
        session.trust_env, session.headers = False, {"Authorization": f"Bearer {KEY}", "Accept": "text/html"}
        return _time_screens(session, server, site, pages * _ITEMS_ON_A_PAGE)


def _time_screens(session, server, site, items):
    def get(path):
        started = time.perf_counter()
        response = session.get(server.origin + path)
        assert response.status_code == 200, (path, response.text)
        return (time.perf_counter() - started) * 1000, response.text

    def until_whole(path):
        """Ask again as the page would. Returns each answer's time, the seconds in all, and the page."""
        started, times = time.perf_counter(), []
        while True:
            milliseconds, page = get(path)
            times.append(milliseconds)
            if not (loading := _IS_LOADING.search(page)):
                return times, time.perf_counter() - started, page
            time.sleep(0.7 if "every 700ms" in page else 0)
            path = unescape(loading[1])

    first_page = get("/crawls/large/items")[1]
    paths = {
        "new crawl": "/new",
        "edit": "/crawls/small-1/edit",
        "items": "/crawls/large/items",
        "next items": unescape(re.search(r'href="([^"]*)" rel="next"', first_page)[1]),
        "one item": re.search(r'href="(/crawls/large/runs/2/items/\d+)"', first_page)[1],
        "run": "/crawls/large",
        "earlier run": "/crawls/large?run=1",
        "problems": "/crawls/large/problems",
        "why": f"/crawls/large/problems?url={site.url('/list/5')}",
        "health": "/crawls/large/health",
        "settings": "/settings",
        "sorted items": "/crawls/large/items?sort=price",
        "changes": "/crawls/large/changes",
        "crawls": "/",
    }
    figures = {"items": server.get("/api/crawls/large")["items"]}
    for name, path in paths.items():
        early, seconds, _ = until_whole(path)
        later = [get(path)[0] for _ in range(_REPEATS)]
        figures[f"{name} screen"] = {
            "median_ms": median(later),
            "longest_ms": max(early + later),
            "whole_after_s": seconds,
        }
    # The list has set off the counting of changes, which must not run beside the searches.
    while "Comparing" in get("/")[1]:
        time.sleep(1)
    searches = {
        "a common word": ("q=kettle", "More than"),
        "the last item": (f"q=k-{items - 1:07}", "1 item matches"),
        "an absent word": ("q=samovar", "No item matches"),
        "an absent Cyrillic word": ("q=самовар", "No item matches"),
        "a filter that many pass": ("field=price&test=is below&value=5", "match"),
        "a filter that none passes": ("field=price&test=is below&value=0", "No item matches"),
    }
    for name, (query, expected) in searches.items():
        trials = [until_whole(f"/crawls/large/items?{query}") for _ in range(3)]
        assert expected in trials[0][2], name
        figures[f"search for {name}"] = {
            "longest_answer_ms": max(max(times) for times, _, _ in trials),
            "whole_after_s": max(seconds for _, seconds, _ in trials),
        }
    return figures
