"""What one page costs each kind of process, in this checkout and in another commit.

A machine's speed drifts by more than most changes are worth. So the rounds are short, the two take turns, and
each figure is compared only with that of the neighbouring round.
"""

import sys
import tempfile
from functools import partial
from math import exp, log, sqrt
from statistics import fmean, median, stdev

from benchmarks import baseline
from benchmarks.compare import WORKLOADS, crawlery_command, pages_in
from benchmarks.measure import CRAWLERY, measure, redis_cpu_seconds
from crawler.frontier.candidates import SeedBatch
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from tests.support.frontiers import candidates, open_run
from tests.support.redis_server import RedisServer, log_size

# The share of each workload that one round crawls.
_ROUND_SIZE = 0.3
_IDLE_CRAWLS = 100


def against_baseline(workload, commit, rounds, size):
    """`commit` may be "same", which compares this checkout with itself and so shows the noise."""
    theirs = CRAWLERY if commit == "same" else baseline.installed(commit)
    return _paired(workload, partial(_round, CRAWLERY), partial(_round, theirs), rounds, size)


def beside_idle_crawls(rounds, size):
    """The baseline is the same crawl alone."""
    alone = partial(_round, CRAWLERY)
    return _paired("b", partial(alone, idle_crawls=_IDLE_CRAWLS), alone, rounds, size)


def _paired(workload, ours, theirs, rounds, size):
    figures = {ours: [], theirs: []}
    with WORKLOADS[workload].site(size * _ROUND_SIZE) as site:
        for number in range(rounds):
            for crawl in (ours, theirs) if number % 2 else (theirs, ours):
                figures[crawl].append(crawl(site, WORKLOADS[workload].spider))
            print(f"  {workload}: round {number + 1} of {rounds}", file=sys.stderr)
    return {
        name: _compared([one[name] for one in figures[ours]], [one[name] for one in figures[theirs]])
        for name in figures[ours][0]
    }


def _compared(ours, theirs):
    """The ratio is the geometric mean over the rounds, and its error is the standard error of that mean."""
    logs = [log(a / b) for a, b in zip(ours, theirs, strict=True)]
    error = stdev(logs) / sqrt(len(logs)) if len(logs) > 1 else 0
    return {"ours": median(ours), "baseline": median(theirs), "ratio": exp(fmean(logs)), "error": error}


def _round(program, site, spider, idle_crawls=0):
    with (
        tempfile.TemporaryDirectory(prefix="crawlery-bench-") as folder,
        RedisServer(auto_aof_rewrite_percentage=0) as redis,
    ):
        _add_idle_crawls(redis, idle_crawls)
        before = _redis_totals(redis)
        cost = measure([[*crawlery_command(site, spider, program), f"--redis={redis.url}"]], folder)
        totals = {name: total - before[name] for name, total in _redis_totals(redis).items()}
        pages = len(pages_in(folder))
    totals = {
        "Time, ms": cost.seconds * 1000,
        "All CPU, ms": cost.cpu_seconds * 1000 + totals["Redis's CPU, ms"],
        "Workers' CPU, ms": (cost.cpu_seconds - cost.own_cpu_seconds) * 1000,
        "The command's CPU, ms": cost.own_cpu_seconds * 1000,
        **totals,
    }
    return {name: total / pages for name, total in totals.items()}


def _redis_totals(redis):
    info = redis.client.info("stats")
    return {
        "Redis's CPU, ms": redis_cpu_seconds(redis) * 1000,
        # This includes the commands that scripts call.
        "Redis commands": info["total_commands_processed"],
        "Bytes to and from Redis": info["total_net_input_bytes"] + info["total_net_output_bytes"],
        "Bytes of Redis's log": log_size(redis.folder)[1],
    }


def _add_idle_crawls(server, count):
    """Crawls that are running and have a request queued, but whose only host is paused."""
    redis = RedisConnection(server.url)
    for number in range(count):
        run, host = open_run(redis, f"idle-{number}"), f"127.3.0.{number + 1}"
        runs.tune_host(redis, run, host, {}, paused=True, dropped=None)
        runs.add_seeds(redis, run, "test", SeedBatch(candidates([f"http://{host}:9/"], "seed")))
        runs.end_seeding(redis, run, "test")
    redis.close()


def table(figures):
    yield "| For each page | This checkout | Baseline | Ratio |"
    yield "|---|--:|--:|--:|"
    for name, one in figures.items():
        digits = 2 if "ms" in name else 0
        ratio = f"{one['ratio']:.2f} ± {one['ratio'] * one['error']:.2f}"
        yield f"| {name} | {one['ours']:,.{digits}f} | {one['baseline']:,.{digits}f} | {ratio} |"
