"""Crawlery against its peers: the same pages, the same work, the same run."""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from benchmarks import sites
from benchmarks.measure import CRAWLERY, measure
from crawler.model.urls import origin_of
from crawler.runtime.machine import cpu_count
from crawler.runtime.settings import WorkerOptions
from tests.support.redis_server import RedisServer

# Scrapy's own default for a whole crawl. Each contestant may have this many requests out at once, and
# scrapy-redis this many in each process.
CONNECTIONS = 16
PEERS = Path(__file__).parent / "peers"


def crawlery_command(site, spider=None, program=CRAWLERY):
    flags = ["-o", "0.jsonl", "--rate=0", f"--host-concurrency={CONNECTIONS}"]
    flags += [f"--ca-bundle={site.ca_file}"] if site.ca_file else []
    return [program, "run", *([PEERS / spider] if spider else []), site.url, *site.others, *flags]


def crawlery(site, folder, spider=None, flags=()):
    return measure([[*crawlery_command(site, spider), *flags]], folder)


def _trusting(site):
    return {"SSL_CERT_FILE": str(site.ca_file)} if site.ca_file else {}


def _peer_command(script, site, number=0, at_once=CONNECTIONS):
    return [sys.executable, PEERS / script, site.url, f"{number}.jsonl", str(at_once)]


def peer(script, site, folder, at_once=CONNECTIONS):
    return measure([_peer_command(script, site, at_once=at_once)], folder, _trusting(site))


def same_spider(command, argument_flag, site, folder):
    spider = PEERS / "same_scrapy_spider.py"
    return measure([[*command, spider, argument_flag, f"url={site.url}", "-o", "0.jsonl"]], folder)


def scrapy_redis(site, folder):
    """A process leaves if it finds the shared queue empty. Such a run is no fair measure, and is repeated."""
    for _ in range(3):
        with RedisServer() as redis:
            commands = [
                [*_peer_command("scrapy_tuned.py", site, n), redis.url, str(n)] for n in range(cpu_count())
            ]
            cost = measure(commands, folder, _trusting(site), beside=redis.process)
        files = list(Path(folder).glob("*.jsonl"))
        shares = [len(file.read_bytes().splitlines()) for file in files]
        if min(shares) >= max(shares) / 3:
            return cost
        for file in files:
            file.unlink()
    sys.exit(f"scrapy-redis's processes did not share the work: {shares}")


def wget2(site, folder):
    """It saves each page as a file and extracts nothing, so the items are made from its files afterwards."""
    command = [
        "wget2",
        "--quiet",
        "--recursive",
        "--level=inf",
        "--follow-tags=a/href",
        "--no-host-directories",
    ]
    command += ["--ignore-tags=link,script,img,form", f"--max-threads={CONNECTIONS}", site.url]
    command += [f"--ca-certificate={site.ca_file}", "--no-ocsp"] if site.ca_file else []
    # It ends with 8 if any link is broken.
    cost = measure([command], folder, good_codes=(0, 8))
    with Path(folder, "0.jsonl").open("w") as items:
        for file in Path(folder).rglob("*.html"):
            title = LexborHTMLParser(file.read_bytes()).css_first("title").text()
            url = f"{origin_of(site.url)}/{file.relative_to(folder)}"
            items.write(json.dumps({"url": url, "title": title}) + "\n")
    return cost


WHOLE_SITE = {
    "Crawlery": crawlery,
    "Scrapy, usual": partial(peer, "scrapy_usual.py"),
    "Scrapy, tuned": partial(peer, "scrapy_tuned.py"),
    "scrapy-redis": scrapy_redis,
    "Crawlee": partial(peer, "crawlee_parsel.py"),
    "Scrapling": partial(peer, "scrapling_spider.py"),
    "Bare asyncio": partial(peer, "bare_asyncio.py"),
    "wget2": wget2,
}
# These take most of the time.
SLOW = ("Scrapy, usual", "Crawlee")


class Workload(NamedTuple):
    title: str
    # This takes the size, and serves the site.
    site: Callable
    contestants: dict = WHOLE_SITE
    spider: str | None = None
    # The field of `Cost` that counts as its CPU time.
    cpu: str = "cpu_seconds"


def _docs(size):
    return sites.behind_nginx(partial(sites.write_docs, copies=max(1, round(6 * size))))


def _synthetic(size, pages=10_000, tls=False, address=sites.PLAIN_ADDRESS):
    write = partial(sites.write_synthetic, pages=round(pages * size), address=address)
    return sites.behind_nginx(write, tls=tls)


WORKLOADS = {
    "a": Workload("Python's docs", _docs),
    "b": Workload("30 kB pages", _synthetic),
    "d": Workload("30 kB pages, new TLS connections", partial(_synthetic, pages=3000, tls=True)),
    "e": Workload(
        "A spider with five fields",
        partial(_synthetic, pages=3000),
        {
            "Crawlery": partial(crawlery, spider="five_fields.py"),
            "Scrapy, tuned": partial(peer, "scrapy_five_fields.py"),
        },
        "five_fields.py",
    ),
    "f": Workload(
        "Pages drawn by JavaScript",
        lambda size: sites.behind_nginx(partial(sites.write_scripted, pages=round(100 * size))),
        {
            "Crawlery": partial(crawlery, flags=["--render"]),
            "Crawlee": partial(peer, "crawlee_playwright.py", at_once=WorkerOptions().browser_concurrency),
        },
        # Chromium does not wait for all of its processes, so their times would be missed.
        cpu="machine_cpu_seconds",
    ),
    "g": Workload(
        "One Scrapy spider under both",
        _synthetic,
        {
            "Crawlery": partial(same_spider, [CRAWLERY, "run"], "--arg"),
            "Scrapy, usual": partial(same_spider, [sys.executable, "-m", "scrapy", "runspider"], "-a"),
        },
    ),
    "h": Workload(
        "URLs with queries",
        partial(_synthetic, address=sites.QUERY_ADDRESS),
        {name: WHOLE_SITE[name] for name in ("Crawlery", "Scrapy, tuned")},
    ),
}


def compare(workload, names, rounds, slow_rounds, size):
    """Each contestant's medians. They take turns, so that a slow minute falls on all alike."""
    contestants = WORKLOADS[workload].contestants
    names = [name for name in names if name in contestants]
    # The only rival in a workload runs every round, however slow it is.
    slow = SLOW if len(contestants) > 2 else ()
    costs, wanted = {name: [] for name in names}, None
    with WORKLOADS[workload].site(size) as site:
        for number in range(rounds):
            for name in (name for name in names if number < slow_rounds or name not in slow):
                with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
                    costs[name].append(contestants[name](site, folder))
                    pages = pages_in(folder)
                wanted = wanted or pages
                if pages != wanted:
                    odd = set(pages) ^ set(wanted) or "pages given twice"
                    sys.exit(f"{name} and {names[0]} gave different pages: {odd!s:.300}")
                print(f"  {workload}: {name} took {costs[name][-1].seconds:.1f} s", file=sys.stderr)
    return {
        name: {
            "pages": len(wanted),
            "seconds": [cost.seconds for cost in runs],
            "pages_per_second": len(wanted) / median(cost.seconds for cost in runs),
            "pages_per_cpu_second": len(wanted)
            / median(getattr(cost, WORKLOADS[workload].cpu) for cost in runs),
            "peak_mb": median(cost.peak_mb for cost in runs),
        }
        for name, runs in costs.items()
    }


def pages_in(folder):
    items = [
        json.loads(line) for file in Path(folder).glob("*.jsonl") for line in file.read_bytes().splitlines()
    ]
    return sorted((item["url"], " ".join((item["title"] or "").split())) for item in items)
