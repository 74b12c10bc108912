"""Adding seeds to a crawl for workers to pick up."""

import logging
import time
from dataclasses import dataclass

from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.runtime.cluster import Cluster
from crawler.service.defining import Defining
from crawler.service.definition import Definition
from crawler.service.starting import add_seeds, open_run
from crawler.service.watching import finish_if_due

log = logging.getLogger(__name__)

_STORE_WAIT_SECONDS = 4


@dataclass(frozen=True)
class Seeded:
    name: str
    run: int
    # The others were seen before, or are past a limit.
    added: int
    given: int
    is_stopped: bool
    workers: int
    # Whether the seeds went to a run that had finished.
    has_reopened: bool
    is_budget_spent: bool


def seed(cluster: Cluster, definition: Definition, *, new_run: bool = False) -> Seeded:
    defining = Defining(cluster, definition, is_run_command=False)
    plan = defining.plan
    cluster.prepare_for_work()
    before = runs.find(cluster.redis, plan.name)
    run = open_run(cluster, plan, new_run=new_run, is_run_command=False)
    defining.save(run)
    given = added = 0
    for given_in_batch, added_in_batch in add_seeds(cluster, run, plan):
        given, added = given + given_in_batch, added + added_in_batch
    status = finish_if_due(cluster, run)
    if status.workers and not _workers_reach_store(cluster, run):
        log.warning(
            "no worker can reach the result store, so fetching will soon pause; "
            "keep `%s` running here, or seed with a PostgreSQL --store",
            cluster.settings.command("wait", run.name),
        )
    has_reopened = bool(before and before.id == run.id and before.state == "finished")
    return Seeded(
        run.name,
        run.number,
        added,
        given,
        run.state == "stopped",
        status.workers,
        has_reopened,
        status.budget_spent,
    )


def _workers_reach_store(cluster: Cluster, run: Run) -> bool:
    """Whether some worker can open the run's store. This waits a few seconds for one to try."""
    deadline = time.monotonic() + _STORE_WAIT_SECONDS
    while (status := cluster.status(run, hosts=0)).state == "running" and not status.store_reached:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True
