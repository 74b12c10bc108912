"""Crawlery against its peers: the same pages, the same work, the same run."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import sites
from benchmarks.measure import CRAWLERY, measure
from crawler.cluster.machine import cpu_count
from tests.support.redis_server import RedisServer

# Scrapy's own default for a whole crawl. Each contestant may have this many requests out at once, and
# scrapy-redis this many in each process.
CONNECTIONS = 16
PEERS = Path(__file__).parent / "peers"


def crawlery(site, folder):
    command = [CRAWLERY, "run", site.url, "-o", "0.jsonl", "--rate=0", f"--host-concurrency={CONNECTIONS}"]
    return measure([command + ([f"--ca-bundle={site.ca_file}"] if site.ca_file else [])], folder)


def _peer_command(script, site, number=0):
    return [sys.executable, PEERS / script, site.url, f"{number}.jsonl", str(CONNECTIONS)]


def peer(script, site, folder):
    return measure(
        [_peer_command(script, site)], folder, {"SSL_CERT_FILE": str(site.ca_file)} if site.ca_file else {}
    )


def scrapy_redis(site, folder):
    with RedisServer() as redis:
        commands = [
            [*_peer_command("scrapy_tuned.py", site, n), redis.url, str(n)] for n in range(cpu_count())
        ]
        cost = measure(commands, folder, beside=redis.process)
    shares = [len(file.read_bytes().splitlines()) for file in Path(folder).glob("*.jsonl")]
    if min(shares) < max(shares) / 3:
        sys.exit(f"scrapy-redis's processes did not share the work: {shares}")
    return cost


CONTESTANTS = {
    "Crawlery": crawlery,
    "Scrapy, usual": partial(peer, "scrapy_usual.py"),
    "Scrapy, tuned": partial(peer, "scrapy_tuned.py"),
    "scrapy-redis": scrapy_redis,
    "Crawlee": partial(peer, "crawlee_parsel.py"),
    "Bare asyncio": partial(peer, "bare_asyncio.py"),
}
# These two take most of the time.
SLOW = ("Scrapy, usual", "Crawlee")
WORKLOADS = {
    "a": (
        "Python's docs",
        lambda size: sites.behind_nginx(partial(sites.write_docs, copies=max(1, round(6 * size)))),
    ),
    "b": (
        "30 kB pages",
        lambda size: sites.behind_nginx(partial(sites.write_synthetic, pages=round(10_000 * size))),
    ),
    "d": (
        "30 kB pages, new TLS connections",
        lambda size: sites.behind_nginx(partial(sites.write_synthetic, pages=round(10_000 * size)), tls=True),
    ),
}


def compare(workload, names, rounds, slow_rounds, size):
    """Each contestant's medians. They take turns, so that a slow minute falls on all alike."""
    costs, wanted = {name: [] for name in names}, None
    with WORKLOADS[workload][1](size) as site:
        for number in range(rounds):
            for name in (name for name in names if number < slow_rounds or name not in SLOW):
                with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
                    costs[name].append(CONTESTANTS[name](site, folder))
                    pages = _pages_in(Path(folder))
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
            "pages_per_cpu_second": len(wanted) / median(cost.cpu_seconds for cost in runs),
            "peak_mb": median(cost.peak_mb for cost in runs),
        }
        for name, runs in costs.items()
    }


def _pages_in(folder):
    items = [json.loads(line) for file in folder.glob("*.jsonl") for line in file.read_bytes().splitlines()]
    return sorted((item["url"], " ".join(item["title"].split())) for item in items)
