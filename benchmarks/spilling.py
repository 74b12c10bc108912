"""Frontiers that are larger than Redis's memory."""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks import costs, scale, sites
from benchmarks.compare import WORKLOADS
from benchmarks.measure import CRAWLERY
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.status import all_statuses
from tests.support.commands import Shell
from tests.support.redis_server import RedisServer, cut_log, log_size
from tests.support.waiting import eventually

MAXMEMORY = 64 * 2**20
_REQUEST_BYTES = 4400
_SECONDS_BETWEEN_KILLS = 20
# The lists come first, so the whole frontier is queued before any of it is worked off.
_SPIDER = """
    import base64, random
    from crawler import Request

    def start():
        for number in range({lists}):
            yield Request(URLS[number % len(URLS)] + f"?list={{number}}", links, number).replace(priority=1)

    def links(page, number):
        for n in range(100 * number, 100 * number + 100):
            padding = base64.b64encode(random.Random(n).randbytes({padding} * 3 // 4)).decode()
            yield page.follow(f"/{{n}}", item, n, padding)

    def item(page, n, padding):
        yield {{"n": n}}

    URLS = {urls}
"""


def many_seeds(size):
    return scale.seeds(5 * size, maxmemory=MAXMEMORY)


def rate_while_spilling(rounds, size):
    """Workload b. Its queue grows to several times the limit. The baseline is the same crawl in memory."""
    with WORKLOADS["b"].site(size) as site:
        in_memory = partial(costs.one_round, CRAWLERY, site, None, times_calls=True)
        return costs.paired(partial(in_memory, flags=[f"--queue-memory-mb={0.2 * size}"]), in_memory, rounds)


def ten_times_memory(size):
    """A crawl of large requests, while its workers, its command and its Redis are killed in turn."""
    lists = round(1600 * size)
    with (
        tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder,
        RedisServer(maxmemory=MAXMEMORY, **scale.SLOW_LOG) as server,
        sites.empty_pages(100) as site,
        Shell(Path(folder), CRAWLERY_REDIS_URL=server.url) as shell,
    ):
        shell.write(
            "spider.py", _SPIDER.format(lists=lists, padding=_REQUEST_BYTES, urls=[site.url, *site.others])
        )
        started = time.monotonic()
        figures = _crawl_under_kills(shell, server)
        figures["seconds"] = time.monotonic() - started
        exported = subprocess.check_output([CRAWLERY, "export", "large"], cwd=folder, env=shell.environment)
    counts = Counter(json.loads(line)["n"] for line in exported.splitlines())
    lost, doubled = len(set(range(100 * lists)) - counts.keys()), counts.total() - len(counts)
    if lost or doubled:
        sys.exit(f"{lost} pages were lost, and {doubled} doubled")
    return figures | {"pages": len(counts), "lost": lost, "doubled": doubled}


def _crawl_under_kills(shell, server):
    start = partial(shell.start, "run", "spider.py", "--name=large", "--rate=0")
    redis, command, chance = RedisConnection(server.url), start(), random.Random(1)
    kills, largest, slowest, next_kill_at = Counter(), 0, 0, time.monotonic() + _SECONDS_BETWEEN_KILLS
    turns = count()
    while command.process.poll() != 0:
        if command.process.poll() is not None:
            # This is what a command says that was adding its seeds when Redis lost writes.
            assert "run the same command again" in command.stderr.splitlines()[-1], command.stderr
            kills["(the command asked to be run again)"] += 1
            command = start()
        time.sleep(0.5)
        for status in all_statuses(redis).values():
            run = status.fields
            largest = max(largest, run.queue_bytes + run.spilled * run.spilled_entry_bytes)
            # A command that is killed after the last page would begin a new run.
            if time.monotonic() < next_kill_at or status.queued < 5000:
                continue
            slowest = max(slowest, scale.slowest_call_ms(server))
            victim = ("a worker", "Redis", "the command", "Redis, losing its last writes")[next(turns) % 4]
            if victim == "a worker":
                chance.choice(eventually(command.workers, "a worker")).kill()
            elif victim == "the command":
                command.process.kill()
                command.process.wait()
                command = start()
            else:
                _restart(server, loses_writes=victim != "Redis")
            kills[victim] += 1
            next_kill_at = time.monotonic() + _SECONDS_BETWEEN_KILLS
            print(f"  killed {victim} at {status.done:,} done, {status.queued:,} queued", file=sys.stderr)
    slowest = max(slowest, scale.slowest_call_ms(server))
    return {"kills": kills, "frontier_times_maxmemory": largest / MAXMEMORY, "slowest_call_ms": slowest}


def _restart(server, *, loses_writes):
    mark = log_size(server.folder)
    time.sleep(1)
    server.kill()
    if loses_writes:
        cut_log(server.folder, mark)
    server.start()
