"""What the server adds to a single page, whether it stays flat under load, and what `--render auto` saves."""

import http.client
import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from urllib.parse import urlsplit

import psutil

from benchmarks.measure import CRAWLERY, measure
from benchmarks.sites import behind_nginx, slow_hosts, synthetic_page, write_scripted, write_synthetic
from tests.support.commands import Shell
from tests.support.serving import KEY, LOCAL, Served
from tests.support.waiting import eventually

_HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
_CLIENTS = 50


@contextmanager
def _server():
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder, Shell(folder) as shell:
        yield Served(shell, *LOCAL, "--workers", psutil.cpu_count())


def _connect(url):
    return closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=120))


def _timed(connection, method, path, body=None):
    started = time.perf_counter()
    connection.request(method, path, body and json.dumps(body), _HEADERS if body else {})
    response = connection.getresponse()
    text = response.read()
    assert response.status == 200, text[:500]
    return (time.perf_counter() - started) * 1000


def _added_milliseconds(server, site, numbers):
    """Each page is scraped to Markdown, and also fetched directly."""
    origin = site.url.partition("/p/")[0]
    with _connect(server.origin) as api, _connect(origin) as direct:
        added = [
            _timed(api, "POST", "/v2/scrape", {"url": origin + path, "maxAge": 0})
            - _timed(direct, "GET", path)
            for path in (f"/p/{number}.html" for number in numbers)
        ]
    return {"median_ms": median(added), "p95_ms": quantiles(added, n=20)[-1], "longest_ms": max(added)}


def scrape_delay(size):
    """30 kB pages, alone and beside a crawl of their own host that fills the workers."""
    scrapes, pages = int(500 * size), int(10_000 * size)
    with behind_nginx(partial(write_synthetic, pages=pages)) as site, _server() as server:
        figures = {"alone": _added_milliseconds(server, site, range(scrapes))}
        definition = {
            "name": "busy",
            "urls": [site.url],
            "options": {"content": "markdown", "host_concurrency": 64},
        }
        server.post("/api/crawls", definition)
        before = eventually(lambda: (status := server.get("/api/crawls/busy"))["done"] > 200 and status)
        psutil.cpu_percent()
        figures["beside a crawl"] = _added_milliseconds(server, site, range(scrapes))
        after = server.get("/api/crawls/busy")
        assert after["state"] == "running"
        speed = (after["done"] - before["done"]) / (after["elapsed"] - before["elapsed"])
        return figures | {"machine_cpu_percent": psutil.cpu_percent(), "crawl_pages_per_second": speed}


def many_clients(size):
    """Of ten calls, seven scrape a new page, one a cached page, and two read a crawl's status and items."""
    rounds, per_client = 10, int(2000 * size) // _CLIENTS
    with slow_hosts(_CLIENTS, pages=rounds * per_client, latency=0.02) as (urls, _), _server() as server:
        server.crawl(name="small", urls=urls[:1], options={"max_pages": 100})
        key, process = server.new_key(), psutil.Process(server.command.process.pid)
        headers = _HEADERS | {"Authorization": f"Bearer {key}"}

        def client(round, url):
            with _connect(server.origin) as api:
                for step in range(per_client):
                    number = round * per_client + step - (step % 10 == 9) * 5
                    body = json.dumps({"url": url.replace("/0.html", f"/{number}.html")})
                    reading = {0: "/api/crawls/small", 5: "/api/crawls/small/items"}.get(step % 10)
                    api.request(
                        *(("GET", reading, None) if reading else ("POST", "/v2/scrape", body)), headers
                    )
                    response = api.getresponse()
                    response.read()
                    yield response.status

        statuses, memory, files, started = [], [], [], time.monotonic()
        with ThreadPoolExecutor(_CLIENTS) as threads:
            for round in range(rounds):
                for some in threads.map(lambda url, round=round: list(client(round, url)), urls):
                    statuses += some
                memory.append(process.memory_info().rss // 10**6)
                files.append(process.num_fds())
        return {
            "calls": len(statuses),
            "failed": sum(status != 200 for status in statuses),
            "calls_per_second": len(statuses) / (time.monotonic() - started),
            "mb_after_each_tenth": memory,
            "open_files_after_each_tenth": files,
        }


def _write_mixed(root, pages):
    """Every page loads the same scripts, and every tenth is empty without them. URLs do not tell which."""
    start = write_scripted(root, pages)
    scripts = "".join(f'<script src="/library{number}.js" defer></script>' for number in range(9))
    for number in range(pages):
        if number % 10:
            (root / "p" / f"{number}.html").write_text(synthetic_page(number, pages) + scripts)
    return start


def render_auto(size):
    """The CPU time is the whole machine's, since Chromium's processes are not all waited for."""
    pages, figures, items = int(300 * size), {}, []
    with behind_nginx(partial(_write_mixed, pages=pages)) as site:
        for name, flags in {"render": ["--render"], "auto": ["--render", "auto"]}.items():
            with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
                command = [
                    CRAWLERY,
                    "run",
                    site.url,
                    "--rate=0",
                    "--content=markdown",
                    "-o",
                    "items.jsonl",
                    *flags,
                ]
                cost = measure([command], folder)
                found = map(json.loads, Path(folder, "items.jsonl").read_text().splitlines())
                items.append(sorted((one["url"], one["title"], one["content"]) for one in found))
            figures[name] = {"seconds": cost.seconds, "cpu_seconds": cost.machine_cpu_seconds}
    assert items[0] == items[1] and len(items[0]) == pages
    return figures | {
        "items": pages,
        "cpu_ratio": figures["auto"]["cpu_seconds"] / figures["render"]["cpu_seconds"],
    }
