"""Following a run. A watcher also drains and finishes it, since the workers may not reach its store."""

import time
from collections.abc import Iterator
from contextlib import suppress

from crawler.engine.worker.drain import Drainer
from crawler.errors import NotFound
from crawler.frontier.redis.layout import BATCH, LEASE_SECONDS
from crawler.frontier.redis.outbox import Backlog
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service.finishing import finish

POLL_SECONDS = 0.1
# A crawl with this many requests queued is not about to end, so it is polled less often.
_LONG_QUEUE, _SLOW_POLL_SECONDS = 200, 0.3
# The outbox is drained less often than the status is polled, because larger batches cost less per page.
_DRAIN_INTERVAL_SECONDS = 0.7


def poll_seconds(status: Status) -> float:
    return _SLOW_POLL_SECONDS if status.queued >= _LONG_QUEUE and not status.spilled else POLL_SECONDS


class RunWatcher:
    """If this machine cannot reach the store, it only polls."""

    def __init__(self, cluster: Cluster, run: Run) -> None:
        self._cluster = cluster
        self._run = run
        self._next_drain_at = 0.0
        self._backlog = Backlog()
        try:
            self._drainer: Drainer | None = Drainer(cluster.redis, store=cluster.store_of(run), finish=finish)
        except StoreError:
            self._drainer = None

    def poll(self) -> Status:
        status = self._cluster.status(self._run)
        is_urgent = status.outbox >= BATCH or (status.outbox and not status.active)
        if self._drainer and (
            is_urgent or status.state != "running" or time.monotonic() >= self._next_drain_at
        ):
            self._next_drain_at = time.monotonic() + _DRAIN_INTERVAL_SECONDS
            # The status reports a failing store, and the crawl waits until the store works again.
            with suppress(StoreError):
                self._drain(self._drainer)
            return self._cluster.status(self._run)
        if self._drainer and status.spilled:
            with suppress(StoreError):
                self._drainer.spill_and_refill(self._run.id, self._backlog)
        return status

    def _drain(self, drainer: Drainer) -> None:
        deadline, has_more = time.monotonic() + _DRAIN_INTERVAL_SECONDS, True
        while has_more and time.monotonic() < deadline:
            self._backlog = drainer.flush(self._run.id)
            has_more = drainer.spill_and_refill(self._run.id, self._backlog)

    def poll_until_ended(self) -> Iterator[Status]:
        while not (status := self.poll()).has_ended:
            yield status
            time.sleep(poll_seconds(status))
        yield status


def await_finishing(cluster: Cluster, run: Run) -> Status | None:
    """The run's status once it is not being finished, or after a while. None if the run is gone meanwhile."""
    deadline = time.monotonic() + 2 * LEASE_SECONDS
    try:
        while (status := finish_if_due(cluster, run)).is_finishing and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    except NotFound:
        return None
    return status


def finish_if_due(cluster: Cluster, run: Run) -> Status:
    """A command may leave a run with nothing to fetch, and then need not wait for a worker to finish it."""
    status = cluster.status(run)
    return RunWatcher(cluster, run).poll() if status.is_finishing else status
