"""Waiting for a crawl that workers are running."""

import math
import time
from typing import TYPE_CHECKING

from crawler.errors import StillRunning, UsageError
from crawler.frontier.redis import runs
from crawler.runtime.cluster import Cluster
from crawler.service.definition import Checks
from crawler.service.observer import Observer
from crawler.service.queries.status import describe_run
from crawler.service.watching import RunWatcher
from crawler.wording import one_line

if TYPE_CHECKING:
    from crawler.service.queries.summary import Summary

# However short the timeout, deliveries that are up to date get the time to say so.
_SETTLING_SECONDS = 5


def wait(
    cluster: Cluster, name: str, checks: Checks, observer: Observer, timeout: float | None = None
) -> "Summary":
    seconds = math.inf if timeout is None else timeout
    if math.isnan(seconds) or seconds < 0:
        raise UsageError(f"--wait-timeout is {seconds:g}, but must be a number of seconds, 0 or more")
    # The wait has connections of its own, since it must not be as patient with Redis as other commands are.
    with Cluster(cluster.settings, patience=min(cluster.patience, seconds)) as cluster:
        deadline, run = time.monotonic() + seconds, cluster.find(name)
        stored_checks = cluster.status(run, hosts=0).fields.checks
        if (merged := checks.to_json(stored_checks)) != stored_checks:
            runs.set_checks(cluster.redis, run, merged)
        for status in RunWatcher(cluster, run).poll_until_ended():
            observer.on_progress(shown := describe_run(cluster, status))
            if time.monotonic() >= deadline and not status.has_ended:
                problem = (
                    f"{name} is still running after --wait-timeout {seconds:g}, with {status.queued:,} queued"
                )
                raise StillRunning("; ".join([problem, *map(one_line, shown.waiting_for)]))
        # SQLAlchemy takes a quarter of a second to import.
        from crawler.service.ending import conclude

        return conclude(
            cluster, run, status, observer, deadline=max(deadline, time.monotonic() + _SETTLING_SECONDS)
        )
