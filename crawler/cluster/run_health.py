"""The health of the runs that Redis has."""

from collections.abc import Mapping, Sequence

from crawler.cluster.cluster import Cluster
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.health.verdict import Health
from crawler.model.record import StoreError


def read_health(
    cluster: Cluster, run: Run, status: Status, missed_checks: Sequence[str] = ()
) -> Health | None:
    """None if the run has not finished. Raises StoreError if its store cannot be read."""
    if status.state != "finished":
        return None
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.health.history import health_of

    return health_of(cluster.store_of(run), run.id, status, missed_checks)


def readable_healths(cluster: Cluster, statuses: Mapping[str, Status]) -> dict[str, Health]:
    """By run id, the health of each of these runs that has finished and whose store can be read."""
    healths: dict[str, Health] = {}
    # A store may take seconds to fail, so it is not asked again.
    failed_stores: set[str] = set()
    for run_id, status in statuses.items():
        run = runs.load(cluster.redis, run_id) if status.state == "finished" else None
        if run and run.config.store_id not in failed_stores:
            try:
                if health := read_health(cluster, run, status):
                    healths[run_id] = health
            except StoreError:
                failed_stores.add(run.config.store_id)
    return healths
