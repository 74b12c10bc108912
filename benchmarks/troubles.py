"""What troubles cost a crawl: another broker, hosts that hang, a page that crashes, and large pages."""

import json
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import sites
from benchmarks.measure import BROKER, CRAWLERY, environment, measure
from tests.support.redis_server import RedisServer
from tests.support.waiting import eventually

_ROUNDS = 3
_CRASHING_SPIDER = """
import ctypes

def parse(page):
    if page.url == {url!r}:
        ctypes.string_at(0)
    yield {{"url": page.url}}
"""
_LARGE_ITEMS_SPIDER = """
import os

def parse(page):
    yield {"noise": os.urandom(2_500_000).hex()}
"""


@contextmanager
def _folder_with_seeds(urls):
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as name:
        Path(name, "seeds.txt").write_text("\n".join(urls))
        yield Path(name)


def _run(folder, *flags, items, **how):
    cost = measure([[CRAWLERY, "run", *flags, "--seeds=seeds.txt", "-o", "items.jsonl"]], folder, **how)
    with (folder / "items.jsonl").open("rb") as file:
        assert (found := sum(1 for _ in file)) == items, f"{found} items instead of {items}"
    return cost


def _in_turns(**ways):
    """The seconds that each way takes, and for all but the first, its median over that of the first."""
    seconds = {name: [] for name in ways}
    for _ in range(_ROUNDS):
        for name, way in ways.items():
            seconds[name].append(way())
    first, *others = ways
    return seconds | {f"{name}_ratio": median(seconds[name]) / median(seconds[first]) for name in others}


def broker(size):
    """1,500 pages on 300 hosts, on Redis and on the broker that --broker names."""
    hosts = round(300 * size)

    def crawl(url):
        with sites.slow_hosts(hosts, pages=5, latency=0.02) as (urls, _), _folder_with_seeds(urls) as folder:
            return _run(folder, items=5 * hosts, variables={"CRAWLERY_BROKER_URL": url}).seconds

    return _in_turns(redis=lambda: crawl(""), given=lambda: crawl(BROKER.get("CRAWLERY_BROKER_URL", "")))


def hanging_hosts(size):
    """How long 700 hosts of 5 pages take, alone and mixed with 300 that never answer."""

    def crawl(stalled=None):
        hosts = sites.slow_hosts(round(1000 * size), pages=5, latency=0.02, stalled_in_ten=3, stalled=stalled)
        with hosts as (urls, _):
            good = [url for number, url in enumerate(urls) if number % 10 >= 3]
            with _folder_with_seeds(urls if stalled else good) as folder:
                return _seconds_until_done(folder, 5 * len(good))

    return _in_turns(alone=crawl, robots_hang=lambda: crawl("all"), pages_hang=lambda: crawl("pages"))


def _seconds_until_done(folder, pages):
    with RedisServer() as redis:

        def is_done():
            run = redis.client.hget("crawlery::crawls", "many")
            return run and int(redis.client.hget(b"crawlery::run:" + run, "done") or 0) == pages

        command = [CRAWLERY, "run", "--seeds=seeds.txt", "--name=many", f"--redis={redis.url}"]
        started = time.monotonic()
        with subprocess.Popen(command, cwd=folder, env=environment(), stderr=subprocess.DEVNULL) as process:
            try:
                eventually(is_done, "the good hosts", seconds=180, every=0.1)
                return time.monotonic() - started
            finally:
                process.kill()
                # Its workers notice that, and end by themselves.
                eventually(
                    lambda: redis.client.info("clients")["connected_clients"] == 1, "the workers to end"
                )


def crashing_page(size):
    """1,500 pages that take 3 s each, with and without one whose parser ends in a segmentation fault."""

    def crawl(crashes, *flags):
        with sites.slow_hosts(round(100 * size), pages=15, latency=3) as (starts, _):
            urls = [start.replace("/0.html", f"/{page}.html") for page in range(15) for start in starts]
            bad = urls[len(urls) // 3] if crashes else ""
            with _folder_with_seeds(urls) as folder:
                (folder / "spider.py").write_text(_CRASHING_SPIDER.format(url=bad))
                cost = _run(folder, "spider.py", "--name=spider", *flags, items=len(urls) - crashes)
                status = json.loads(
                    subprocess.check_output([CRAWLERY, "status", "spider", "--json"], cwd=folder)
                )
                assert status["reasons"]["failed"] == ({"crashed": 1} if crashes else {})
                return cost.seconds

    return {
        "default_flags": _in_turns(healthy=lambda: crawl(False), crash=lambda: crawl(True)),
        "one_worker": _in_turns(
            healthy=lambda: crawl(False, "--workers=1"), crash=lambda: crawl(True, "--workers=1")
        ),
    }


def large_pages(size):
    """The peak memory for 100 bodies of 20 MB, and for 150 items of 5 MB."""

    def write(root):
        (root / "large.html").write_text(f"<title>Large</title><p>{'word ' * 4_000_000}</p>")
        (root / "small.html").write_text("<title>Small</title>")
        return "/"

    flags = ("--rate=0", "--host-concurrency=128", "--workers=1")
    bodies, items = round(100 * size), round(150 * size)
    with sites.behind_nginx(write) as site, RedisServer() as redis:
        with _folder_with_seeds(f"{site.url}large.html?{n}" for n in range(bodies)) as folder:
            worker_mb = max(mb for _, mb in _run(folder, *flags, items=bodies).worker_mb)
        with _folder_with_seeds(f"{site.url}small.html?{n}" for n in range(items)) as folder:
            (folder / "spider.py").write_text(_LARGE_ITEMS_SPIDER)
            cost = _run(folder, "spider.py", "--name=spider", *flags, f"--redis={redis.url}", items=items)
            export = [CRAWLERY, "export", "spider", f"--redis={redis.url}", "-o", "again.jsonl"]
            return {
                "bodies_worker_mb": worker_mb,
                "items_worker_mb": max(mb for _, mb in cost.worker_mb),
                "items_redis_mb": redis.client.info("memory")["used_memory_peak"] / 1e6,
                "items_export_mb": measure([export], folder).peak_mb,
            }
