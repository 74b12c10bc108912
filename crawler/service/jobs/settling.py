"""A command that ends a run also waits for the crawl's deliveries, and does them itself if no worker does."""

import logging
import math
import socket
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, field

from crawler.errors import StillRunning
from crawler.model.delivery import Delivery, Destination
from crawler.model.record import Written
from crawler.runtime.cluster import Cluster
from crawler.store.jobs import deliveries
from crawler.store.store import Store

log = logging.getLogger(__name__)

# Workers may have secrets and routes that this machine lacks, so they get this long to begin.
_HEAD_START_SECONDS = 3
_FAILURES_TO_GIVE_UP = 3
WILL_BE_RETRIED = "; a worker or the crawl's next command sends what is missing"


@dataclass
class Settled:
    written: list[Written] = field(default_factory=list)
    # The outputs that have failed, each with its problem.
    failed: list[tuple[Destination, str]] = field(default_factory=list)

    def warn_of_failures(self, except_for: Collection[str] = ()) -> None:
        for _, problem in self.failed:
            if problem not in except_for:
                log.warning("%s", problem + WILL_BE_RETRIED)


def settle(
    cluster: Cluster, store: Store, name: str, *, has_workers: bool, deadline: float = math.inf
) -> Settled:
    """Return once each delivery has caught up, or keeps failing. `deadline` is by `time.monotonic`."""
    if not _here(store, name):
        return Settled()
    # This imports the writer of every kind of output.
    from crawler.service.jobs.runner import JobRunner

    deliveries.wake_now(store, name)
    began_at, before = time.monotonic(), {one.id: one for one in _here(store, name)}
    with closing(JobRunner(cluster, store, crawl=name)) as runner:
        while True:
            latest = [one for one in _here(store, name) if one.id in before]
            now = store.database.now()
            if not (waiting := [one for one in latest if not _is_settled(one, before[one.id], now)]):
                return _outcome(latest, before)
            if time.monotonic() > deadline:
                raise StillRunning(
                    f"the run has ended, but {waiting[0].destination.shown} is still being written"
                )
            if not has_workers or time.monotonic() > began_at + _HEAD_START_SECONDS:
                runner.step()
            time.sleep(0.05)


def _here(store: Store, name: str) -> list[Delivery]:
    return [
        one
        for one in deliveries.of_crawl(store, name)
        if one.destination.host in (None, socket.gethostname())
    ]


def _is_settled(delivery: Delivery, before: Delivery, now: float) -> bool:
    failure = delivery.failure
    # Waking it has cleared the time of its next try, unless that is far off.
    has_failed_again = failure and failure.retry_at > 0
    # A receiver may have asked for a long pause.
    gives_up = (
        failure
        and has_failed_again
        and (failure.count >= _FAILURES_TO_GIVE_UP or failure.retry_at > now + 10)
    )
    return delivery.handled_wakes >= before.wakes or bool(gives_up)


def _outcome(latest: Collection[Delivery], before: dict[int, Delivery]) -> Settled:
    settled = Settled()
    for delivery in latest:
        destination, cursor = delivery.destination, delivery.cursor
        if delivery.failure and delivery.handled_wakes < before[delivery.id].wakes:
            settled.failed.append((destination, delivery.failure.problem))
        elif cursor.why_left_alone:
            log.warning("Left %s as it was, since %s.", destination.shown, cursor.why_left_alone)
        else:
            settled.written += [Written(*one) for one in cursor.written]
    return settled
