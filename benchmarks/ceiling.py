"""The pages a second that one core of Redis and of PostgreSQL carry, when a page costs nothing else."""

from functools import partial

from benchmarks import baseline, costs, sites
from benchmarks.measure import CRAWLERY
from tests.support.postgres import Postgres


def ceiling(commit, rounds, size):
    """Real workers run a spider that reads nothing, on 100 hosts whose pages are empty."""
    with sites.empty_pages(max(2, round(100 * size))) as site, Postgres(durable=True) as postgres:
        ours, theirs = (
            partial(costs.one_round, program, site, "costless.py", postgres=postgres)
            for program in (CRAWLERY, baseline.installed(commit))
        )
        return costs.paired(ours, theirs, rounds)
