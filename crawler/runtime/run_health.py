"""The health of the runs that Redis has."""

from collections.abc import Mapping

from crawler.engine.run_hooks import health_of
from crawler.frontier.redis import runs
from crawler.frontier.redis.status import Status
from crawler.model.health import Health
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.store.open_run import OpenRun


def readable_healths(cluster: Cluster, statuses: Mapping[str, Status]) -> dict[str, Health]:
    """By run id, the health of each of these runs that has been finished and whose store can be read."""
    healths: dict[str, Health] = {}
    # A store may take seconds to fail, so it is not asked again.
    failed_stores: set[str] = set()
    for run_id, status in statuses.items():
        run = runs.load(cluster.redis, run_id) if status.is_finished else None
        if run and run.config.store_id not in failed_stores:
            try:
                if health := health_of(OpenRun.of(run, cluster.store_of(run), status)):
                    healths[run_id] = health
            except StoreError:
                failed_stores.add(run.config.store_id)
    return healths
