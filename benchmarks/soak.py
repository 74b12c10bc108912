"""A long crawl under random faults: python -m benchmarks.soak

It exits with 1 if a page is lost or doubled, the counts do not add up, or the host's rate is broken.
The seed fixes the faults, their order and the page at which each is due; the timing is the machine's.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks import brokers
from tests.support import faults
from tests.support.commands import Shell
from tests.support.victim import GrowingSite, Victim

CHAINS = 200
CONNECTIONS = 16
# These wait for a lease or for SQLite to give up, so fewer of them fit.
SLOW = (faults.freeze_worker, faults.lock_store, faults.cut_power, faults.lose_last_writes)


def plan(chance, count, pages):
    """Every kind twice, the rest by chance, each with the number of pages after which it is due."""
    kinds = list(faults.ALL * 2)[:count]
    kinds += chance.choices([kind for kind in faults.ALL if kind not in SLOW], k=count - len(kinds))
    chance.shuffle(kinds)
    return list(zip(sorted(chance.randrange(pages * 4 // 5) for _ in kinds), kinds, strict=True))


def soak(crawl, count, pages):
    """The reckoning, the faults by kind, and by kind how soon a struck worker's page ran again."""
    done, recoveries = Counter(), defaultdict(list)
    crawl.start()
    for due, fault in plan(crawl.chance, count, pages):
        while crawl.site.reached < due:
            crawl.await_pages(min(100, due - crawl.site.reached))
        print(f"page {crawl.site.reached:>6,}: {fault.__name__}", file=sys.stderr)
        crawl.suffer(fault)
        done[fault.__name__] += 1
        while crawl.recoveries:
            recoveries[fault.__name__].append(crawl.recoveries.pop())
    return crawl.finish(pages), done, recoveries


def report(reckoning, done, recoveries):
    status = reckoning.status
    parts = " + ".join(
        f"{status[name]:,} {name}" for name in ("queued", "active", "done", "failed", "skipped")
    )
    print(f"faults: {done.total()} ({', '.join(f'{name} {n}' for name, n in sorted(done.items()))})")
    print(f"pages: {reckoning.pages:,}")
    print(f"lost: {reckoning.lost}")
    print(f"doubled: {reckoning.doubled}")
    print(f"counts: {status['discovered']:,} discovered = {parts}")
    print(f"stored: {reckoning.records:,} records, {status['items']:,} items")
    print(f"fetched more than once: {reckoning.fetched_twice:,}")
    for seconds, requests in reckoning.busiest.items():
        print(
            f"most requests in {seconds} s: {requests:,}, at a rate of {reckoning.rate} a second "
            f"with {reckoning.connections} connections (a miss above {reckoning.allowed_in(seconds):,})"
        )
    for name, waits in sorted(recoveries.items()):
        print(f"running again after {name}: at most {max(waits):.1f} s")


def _give_up(*_):
    sys.exit("MISS: the soak has run past --minutes")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=20_000, help="more, if the faults outlast them")
    parser.add_argument("--faults", type=int, default=56)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rate", type=int, default=120)
    parser.add_argument("--scheduler", choices=("queued", "simple"), default="queued")
    parser.add_argument("--minutes", type=int, default=15, help="fail if it takes longer")
    parser.add_argument("--broker", help=brokers.HELP)
    given = parser.parse_args()

    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(60 * given.minutes)
    started = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="soak-") as folder,
        brokers.broker_variables(given.broker) as variables,
        Shell(Path(folder).resolve(), **variables) as shell,
        GrowingSite(CHAINS) as site,
    ):
        crawl = Victim(
            shell, site, given.scheduler, rate=given.rate, connections=CONNECTIONS, seed=given.seed
        )
        try:
            reckoning, done, recoveries = soak(crawl, given.faults, given.pages)
        except Exception:
            print(f"The last `crawlery run` said:\n{crawl.run and crawl.run.stderr}", file=sys.stderr)
            raise
        misses = reckoning.misses() + [f"left running: {process}" for process in shell.processes()]
    print(f"seed {given.seed}, {given.scheduler} scheduler, {time.monotonic() - started:.0f} s")
    report(reckoning, done, recoveries)
    for miss in misses:
        print(f"MISS: {miss}")
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
