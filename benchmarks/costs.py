"""What one page costs each kind of process, in this checkout and in another commit.

A machine's speed drifts by more than most changes are worth. So the rounds are short, the two take turns, and
each figure is compared only with that of the neighbouring round.
"""

import sys
import tempfile
import time
from functools import partial
from math import exp, log, sqrt
from statistics import fmean, median, stdev

from benchmarks import baseline, sites
from benchmarks.compare import WORKLOADS, crawlery_command, pages_in
from benchmarks.measure import CRAWLERY, measure, redis_cpu_seconds
from benchmarks.scale import SLOW_LOG, slowest_call_ms
from crawler.frontier.candidates import SeedBatch
from crawler.frontier.redis import runs, workers
from crawler.frontier.redis.connection import RedisConnection
from tests.support.frontiers import candidates, open_run
from tests.support.redis_server import RedisServer, log_size

# The share of each workload that one round crawls.
_ROUND_SIZE = 0.3
_IDLE_CRAWLS = 100


def against_baseline(workload, commit, rounds, size):
    """`commit` may be "same", which compares this checkout with itself and so shows the noise."""
    with WORKLOADS[workload].site(size * _ROUND_SIZE) as site:
        return paired(
            *(partial(one_round, one, site, WORKLOADS[workload].spider) for one in programs(commit)), rounds
        )


def programs(commit):
    """This checkout's command and the baseline's."""
    return CRAWLERY, CRAWLERY if commit == "same" else baseline.installed(commit)


def with_queries(rounds, size):
    """Workload h, which trap detection examines. The baseline is workload b, which has the same pages."""
    with WORKLOADS["h"].site(size * _ROUND_SIZE) as queries, WORKLOADS["b"].site(size * _ROUND_SIZE) as plain:
        return paired(*(partial(one_round, CRAWLERY, site, None) for site in (queries, plain)), rounds)


def beside_idle_crawls(rounds, size):
    """Workload b. The baseline is the same crawl alone."""
    with WORKLOADS["b"].site(size * _ROUND_SIZE) as site:
        alone = partial(one_round, CRAWLERY, site, None)
        return paired(partial(alone, idle_crawls=_IDLE_CRAWLS), alone, rounds)


def start_up(commit, rounds, _size):
    """The time of the shortest commands at default flags, each in a new folder."""

    def timed(*command):
        with tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder:
            return measure([command], folder).seconds * 1000

    def times(program):
        return {
            "--help, ms": timed(program, "--help"),
            "run on one page, ms": timed(program, "run", site.url, "-o", "page.jsonl"),
        }

    with sites.behind_nginx(partial(sites.write_synthetic, pages=1)) as site:
        return paired(*(partial(times, program) for program in programs(commit)), rounds)


def paired(ours, theirs, rounds):
    figures = {ours: [], theirs: []}
    for number in range(rounds):
        for crawl in (ours, theirs) if number % 2 else (theirs, ours):
            figures[crawl].append(crawl())
        print(f"  round {number + 1} of {rounds}", file=sys.stderr)
    return {
        name: _compared([one[name] for one in figures[ours]], [one[name] for one in figures[theirs]])
        for name in figures[ours][0]
    }


def _compared(ours, theirs):
    """The ratio is the geometric mean over the rounds, and its error is the standard error of that mean."""
    logs = [log(a / b) for a, b in zip(ours, theirs, strict=True)]
    error = stdev(logs) / sqrt(len(logs)) if len(logs) > 1 else 0
    return {"ours": median(ours), "baseline": median(theirs), "ratio": exp(fmean(logs)), "error": error}


def one_round(program, site, spider, *, flags=(), idle_crawls=0, postgres=None, times_calls=False):
    with (
        tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder,
        RedisServer(auto_aof_rewrite_percentage=0, **(SLOW_LOG if times_calls else {})) as redis,
    ):
        if idle_crawls:
            _add_idle_crawls(redis, idle_crawls)
        flags = [
            *flags,
            f"--redis={redis.url}",
            *([f"--store={postgres.new_database()}"] if postgres else []),
        ]
        before = _server_totals(redis, postgres)
        cost = measure([[*crawlery_command(site, spider, program), *flags]], folder)
        servers = {name: total - before[name] for name, total in _server_totals(redis, postgres).items()}
        pages, slowest = len(pages_in(folder)), slowest_call_ms(redis)
    totals = {
        "Time, ms": cost.seconds * 1000,
        "All CPU, ms": cost.cpu_seconds * 1000 + sum(ms for name, ms in servers.items() if "CPU" in name),
        "Workers' CPU, ms": (cost.cpu_seconds - cost.own_cpu_seconds) * 1000,
        "The command's CPU, ms": cost.own_cpu_seconds * 1000,
        **servers,
    }
    figures = {name: total / pages for name, total in totals.items()}
    # The log leaves out calls of under 2 ms.
    return figures | ({"The slowest Redis call of all, ms": max(slowest, 2)} if times_calls else {})


def _server_totals(redis, postgres):
    info = redis.client.info("stats")
    return {
        "Redis's CPU, ms": redis_cpu_seconds(redis) * 1000,
        # This includes the commands that scripts call.
        "Redis commands": info["total_commands_processed"],
        "Bytes to and from Redis": info["total_net_input_bytes"] + info["total_net_output_bytes"],
        "Bytes of Redis's log": log_size(redis.folder)[1],
        **({"PostgreSQL's CPU, ms": postgres.cpu_seconds() * 1000} if postgres else {}),
    }


def _add_idle_crawls(server, count):
    """Crawls that are running and have a request queued, but whose only host is paused."""
    redis = RedisConnection(server.url)
    for number in range(count):
        run, host = open_run(redis, f"idle-{number}"), f"127.3.0.{number + 1}"
        runs.tune_host(redis, run, host, {}, paused=True, dropped=None)
        runs.add_seeds(redis, run, "test", SeedBatch(candidates([f"http://{host}:9/"], "seed")))
        runs.end_seeding(redis, run, "test")
    # A crawl counts as idle after this long, once a worker has looked at it.
    time.sleep(5)
    workers.beat(redis, "earlier", {"fetch": 1}, [], {})
    while workers.release(redis).due_in == 0:
        pass
    workers.leave(redis, "earlier")
    redis.close()


def table(figures):
    yield "| For each page | This checkout | Baseline | Ratio |"
    yield "|---|--:|--:|--:|"
    for name, one in figures.items():
        digits = 3 if "ms" in name else 0
        ratio = f"{one['ratio']:.2f} ± {one['ratio'] * one['error']:.2f}"
        yield f"| {name} | {one['ours']:,.{digits}f} | {one['baseline']:,.{digits}f} | {ratio} |"
