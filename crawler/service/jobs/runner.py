"""Looks for the jobs of one result store, and does each in a thread of its own, so none holds up another."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.model.delivery import Delivery, Kind
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service.jobs import schedules
from crawler.service.jobs.copy_sender import CopySender
from crawler.service.jobs.firecrawl_sender import FirecrawlSender
from crawler.service.jobs.notices.sender import NoticeSender
from crawler.service.jobs.notices.troubles import Troubles
from crawler.service.jobs.sender import Sender, TurnEnded
from crawler.service.jobs.webhook_sender import WebhookSender
from crawler.store.jobs import definitions, deliveries
from crawler.store.jobs.leases import NOT_FAILING, Lease, LeaseLost
from crawler.store.store import Store

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
SCHEDULE_SECONDS = 1
REVIEW_SECONDS = 5
# A job that the store has failed is tried again well within this time.
_STORE_ERROR_SECONDS = 15
# By kind of job. A start is a process, which takes far more memory than a delivery does.
_MAX_AT_ONCE = {"delivery": 32, "start": 4, "review": 1, "prune": 1}


class JobRunner:
    """A command names its `crawl`, and does only that crawl's deliveries. A worker does every job."""

    def __init__(
        self, cluster: Cluster, store: Store, *, crawl: str | None = None, spider_folders: Sequence[Path] = ()
    ) -> None:
        self._cluster, self._store, self._crawl = cluster, store, crawl
        self._troubles = Troubles(cluster, store)
        self._schedules = None if crawl else schedules.Schedules(cluster, store, spider_folders)
        self._threads: dict[tuple[str, object], threading.Thread] = {}
        self._looked_at = dict.fromkeys(("start", "review"), -math.inf)
        self._must_stop = threading.Event()
        self._last_problem = ""
        self._store_error: tuple[StoreError, float] | None = None

    def step(self) -> None:
        """Begin each job that is due. Call this every POLL_SECONDS."""
        self._threads = {job: thread for job, thread in self._threads.items() if thread.is_alive()}
        for id in deliveries.due_ids(self._store, self._crawl):
            self._begin("delivery", id, partial(self._deliver, id))
        if self._schedules and self._is_time_for("start", SCHEDULE_SECONDS):
            for schedule in definitions.due_schedules(self._store):
                if self._schedules.may_try(schedule):
                    self._begin("start", schedule.crawl, partial(self._schedules.start, schedule))
        if self._is_time_for("review", REVIEW_SECONDS):
            self._begin("review", None, self._wake_notices)
            if self._schedules:
                self._begin("prune", None, self._schedules.prune)

    def recent_store_error(self) -> StoreError | None:
        """A store that is full or read-only still answers `step`, and fails only the jobs."""
        error, failed_at = self._store_error or (None, -math.inf)
        return error if time.monotonic() - failed_at < _STORE_ERROR_SECONDS else None

    def close(self) -> None:
        """Any process can take up the jobs where they are, so this does not wait long for them."""
        self._must_stop.set()
        deadline = time.monotonic() + 1
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))

    @contextmanager
    def in_background(self) -> Iterator[None]:
        def keep_stepping() -> None:
            while not self._must_stop.wait(POLL_SECONDS):
                self._do(self.step)

        threading.Thread(target=keep_stepping, daemon=True).start()
        with closing(self):
            yield

    def _is_time_for(self, kind: str, seconds: float) -> bool:
        if is_time := time.monotonic() - self._looked_at[kind] >= seconds:
            self._looked_at[kind] = time.monotonic()
        return is_time

    def _begin(self, kind: str, name: object, work: Callable[[], None]) -> None:
        running = Counter(kind for kind, _ in self._threads)
        if (kind, name) not in self._threads and running[kind] < _MAX_AT_ONCE[kind]:
            thread = threading.Thread(target=self._do, args=[work], daemon=True)
            thread.start()
            self._threads[kind, name] = thread

    def _do(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            if isinstance(error, StoreError):
                self._store_error = error, time.monotonic()
            if str(error) != self._last_problem and not self._must_stop.is_set():
                self._last_problem = str(error)
                log.warning(
                    "A job will be tried again: %s", error, exc_info=not isinstance(error, CrawleryError)
                )

    def _deliver(self, id: int) -> None:
        with deliveries.lease(self._store, id) as lease:
            if not (lease and (delivery := deliveries.find(self._store, id))):
                return
            with closing(self._sender(delivery, lease)) as sender:
                try:
                    sender.catch_up()
                except (LeaseLost, TurnEnded):
                    return
                except Exception as error:
                    sender.note_failure(error)
                else:
                    lease.update(cursor=sender.cursor.to_json(), handled_wakes=delivery.wakes, **NOT_FAILING)

    def _sender(self, delivery: Delivery, lease: Lease) -> Sender:
        arguments = self._store, delivery, lease, self._must_stop
        if delivery.destination.kind == Kind.NOTICES:
            return NoticeSender(self._cluster, self._troubles, *arguments)
        senders: dict[str, type[Sender]] = {Kind.WEBHOOK: WebhookSender, Kind.FIRECRAWL: FirecrawlSender}
        return senders.get(delivery.destination.kind, CopySender)(*arguments)

    def _wake_notices(self) -> None:
        """Nothing happens in the store when a crawl stalls, or when a failure has lasted too long."""
        for delivery in deliveries.of_crawl(self._store, self._crawl):
            is_idle = delivery.destination.kind == Kind.NOTICES and delivery.wakes == delivery.handled_wakes
            if is_idle and any(self._troubles.news(delivery.crawl, delivery.cursor.told)):
                deliveries.wake_one(self._store, delivery.id)
