"""What grows with a crawl, and what must not."""

import json
import random
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import sites
from benchmarks.compare import CONNECTIONS
from benchmarks.measure import CRAWLERY, measure, redis_cpu_seconds
from tests.support.redis_server import RedisServer

# The log counts the time in which a call waits for a core, so Redis gets priority, as if it had its own.
SLOW_LOG = {"slowlog_log_slower_than": 2000, "slowlog_max_len": 10_000, "has_priority": True}


def _used_memory(redis):
    info = redis.client.info("memory")
    # Buffers come and go, and are no part of the frontier.
    return (
        info["used_memory"]
        - info["mem_clients_normal"]
        - info["mem_aof_buffer"]
        - info["used_memory_scripts"]
    )


def _bytes_of(redis, pattern):
    return sum(redis.client.memory_usage(key, samples=0) for key in redis.client.scan_iter(pattern, 5000))


def slowest_call_ms(redis):
    return max((entry["duration"] for entry in redis.client.slowlog_get(10_000)), default=0) / 1000


def _padded(text, length, chance):
    """Filled up with random words, which compress about as well as real paths do."""
    return (text + "-".join(chance.choices(sites.WORDS, k=length // 5 + 1)))[:length]


def seeds(size, *, hosts=100, dedup="set", maxmemory=0):
    """A million seeds of 60 characters. Nothing is fetched, since no worker runs."""
    count = round(1_000_000 * size)
    settings, chance = {"maxmemory": maxmemory, "list_compress_depth": 1, **SLOW_LOG}, random.Random(1)
    with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder, RedisServer(**settings) as redis:
        with Path(folder, "seeds.txt").open("w") as file:
            for n in range(count):
                host = n % hosts
                url = f"http://127.{2 + host // 62_500}.{host // 250 % 250}.{host % 250 + 1}:9/item/{n}/"
                file.write(_padded(url, 60, chance) + "\n")
        before = _used_memory(redis)
        command = [
            CRAWLERY,
            "seed",
            "--seeds=seeds.txt",
            f"--redis={redis.url}",
            f"--dedup={dedup}",
            "--name=seeds",
        ]
        cost = measure([command], folder)
        slowest, used = slowest_call_ms(redis), _used_memory(redis) - before
        asked = [CRAWLERY, "status", "seeds", "--json", f"--redis={redis.url}"]
        status = json.loads(subprocess.check_output(asked, cwd=folder))
        return {
            "queued": status["queued"],
            "spilled": status["spilled"],
            "redis_mb": used / 1e6,
            "store_mb": sum(file.stat().st_size for file in Path(folder).glob(".crawlery/results*")) / 1e6,
            "seconds": cost.seconds,
            "command_peak_mb": cost.peak_mb,
            "command_cpu_seconds": cost.cpu_seconds,
            "redis_cpu_seconds": redis_cpu_seconds(redis),
            "slowest_call_ms": slowest,
            "bytes_per_waiting_seed": used / count,
            "bytes_per_seen_url": _bytes_of(redis, f"*:{'bloom' if dedup == 'bloom' else 'seen'}:*") / count,
        }


def bloom(size):
    return seeds(size, dedup="bloom")


def seeds_on_own_hosts(size):
    return seeds(size / 10, hosts=1_000_000)


def waiting_links(size):
    """Links cost more than seeds: each carries its referrer, here of 60 characters too, and its seed, "/"."""
    return {"compressed": _waiting_links(size, list_compress_depth=1), "plain": _waiting_links(size)}


def _waiting_links(size, **settings):
    lists = max(2, round(100 * size))

    def write(root):
        def path(name):
            return (
                _padded(f"/{name}-", 60 - len("http://127.0.0.1:65535.html"), random.Random(name)) + ".html"
            )

        def page(name, targets):
            (root / path(name)[1:]).write_text(
                "".join(f'<a href="{path(target)}">x</a>' for target in targets)
            )

        page("start", range(lists))
        (root / "index.html").symlink_to(path("start")[1:])
        for n in range(lists):
            page(n, (f"{n}-{item}" for item in range(2000)))
        return "/"

    with (
        sites.behind_nginx(write) as site,
        tempfile.TemporaryDirectory() as folder,
        RedisServer(**settings) as redis,
    ):
        before = _used_memory(redis)
        flags = ["--rate=0", f"--max-pages={lists + 1}", f"--redis={redis.url}", "--name=links"]
        measure([[CRAWLERY, "run", site.url, *flags]], folder)
        asked = [CRAWLERY, "status", "links", "--json", f"--redis={redis.url}"]
        queued = json.loads(subprocess.check_output(asked, cwd=folder))["queued"]
        return {"queued": queued, "bytes_per_waiting_link": (_used_memory(redis) - before) / queued}


def growth(size):
    """Workload b at two sizes. The rate is over the crawl's own time, so that start-up favours neither.

    The small crawl runs before and after the large one, since a machine's own speed drifts.
    """
    sizes = [10_000, 10_000, 100_000, 10_000, 10_000]
    return [_sized_crawl(round(pages * size)) for pages in sizes]


def _sized_crawl(pages):
    with (
        sites.behind_nginx(partial(sites.write_synthetic, pages=pages)) as site,
        tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder,
        RedisServer(**SLOW_LOG) as redis,
    ):
        where = f"--redis={redis.url}"
        flags = ["--rate=0", f"--host-concurrency={CONNECTIONS}", "--name=grown", where]
        cost = measure([[CRAWLERY, "run", site.url, *flags]], folder)
        status = json.loads(
            subprocess.check_output([CRAWLERY, "status", "grown", "--json", where], cwd=folder)
        )
        assert status["items"] == pages
        cpu, export = redis_cpu_seconds(redis), [CRAWLERY, "export", "grown", "-o", "items.csv", where]
        return {
            "pages": pages,
            "pages_per_second": pages / status["elapsed"],
            "worker_mb_by_quarter": [
                max(mb for at, mb in cost.worker_mb if at <= cost.seconds * n / 4) for n in (1, 2, 3, 4)
            ],
            "export_peak_mb": measure([export], folder).peak_mb,
            "redis_cpu_us_per_page": cpu / pages * 1e6,
            "slowest_call_ms": slowest_call_ms(redis),
            "bytes_per_finished_url": _bytes_of(redis, "crawlery:*") / pages,
        }
