"""One turn of a delivery: going through the crawl's runs in order, from where its cursor is."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from crawler.errors import CrawleryError
from crawler.export.rows import KeyedItem, rows_after
from crawler.model.delivery import Delivery
from crawler.model.record import StoredRun
from crawler.service.backlog import mark_of
from crawler.store.jobs import deliveries
from crawler.store.jobs.deliveries import MAX_PAUSE_SECONDS
from crawler.store.jobs.leases import NOT_FAILING, Lease
from crawler.store.snapshots import snapshot
from crawler.store.store import Store

log = logging.getLogger(__name__)

# A message is tried this often before the turn ends, since finding the next one again may take long.
_TRIES = 3
# For a longer pause the turn ends, so that it holds neither a thread nor the lease.
_LONGEST_PAUSE_IN_A_TURN = 5


class TurnEnded(Exception):
    """The process is stopping, or the next try is too far off. The cursor and any failure are saved."""


def why_it_replaces_nothing(run: StoredRun) -> str | None:
    if run.ending and run.ending.why_it_replaces_nothing:
        return run.ending.why_it_replaces_nothing
    if run.ending and run.ending.verdict == "trial" and not run.publication:
        return "the run is a trial"
    return None if run.publication and run.ending else "the run is not published"


class Sender:
    """A subclass serves one kind of destination. Each `take_` method moves the cursor as it saves work."""

    # The most items, and about the most bytes, that `take_items` is given at once.
    max_items = max_bytes = 0

    def __init__(self, store: Store, delivery: Delivery, lease: Lease, must_stop: threading.Event) -> None:
        self.store, self.delivery, self.lease = store, delivery, lease
        self.destination, self.cursor = delivery.destination, delivery.cursor
        self.runs: list[StoredRun] = []
        self._must_stop = must_stop
        self._failures = delivery.failure.count if delivery.failure else 0

    def wants_items(self, run: StoredRun) -> bool:
        return self.destination.is_live

    def take_items(self, run: StoredRun, rows: Sequence[KeyedItem], **moves: Any) -> None:
        raise NotImplementedError

    def take_ending(self, run: StoredRun, **moves: Any) -> None:
        """A run that the next one has cut short comes here too, with no ending."""
        raise NotImplementedError

    def take_published(self, run: StoredRun) -> None:
        """A run has become the published one out of its turn, as after `accept`."""

    def transmit(self, message: str) -> None:
        """Send a message that was given to `send`."""
        raise NotImplementedError

    def close(self) -> None: ...

    def catch_up(self) -> None:
        if self.delivery.has_pending and (message := deliveries.pending_event(self.store, self.delivery.id)):
            self.transmit(message)
            self.move(unconfirmed_items=0)
        self.runs = self.store.runs(self.delivery.crawl)
        for run in self.runs:
            if run.number > self.cursor.run:
                self.pass_over(
                    run=run.number, last_item=0, items=0, ended=None, written=[], why_left_alone=None
                )
            if run.number == self.cursor.run:
                self._follow(run, has_ended=bool(run.ending) or run is not self.runs[-1])
        published = self.published_run()
        # A new output begins with its own first run, since an earlier one may have had other flags.
        is_wanted = published and (self.cursor.published or published.number >= self.delivery.first_run)
        if published and is_wanted and self.cursor.published != mark_of(published):
            self.take_published(published)

    def _follow(self, run: StoredRun, *, has_ended: bool) -> None:
        while self.wants_items(run):
            with snapshot(self.store, run.id) as taken:
                rows = rows_after(
                    taken, self.cursor.last_item, self.max_items, self.max_bytes, is_running=not has_ended
                )
            if not rows:
                break
            self.take_items(run, rows, last_item=rows[-1].item.id, items=self.cursor.items + len(rows))
        if has_ended and self.cursor.ended != mark_of(run):
            self.take_ending(run, ended=mark_of(run))

    def published_run(self) -> StoredRun | None:
        """None also while that run is getting more results, or if it has nothing to give."""
        run = next((one for one in reversed(self.runs) if one.publication), None)
        is_from_earlier_release = run and not run.ending and run.number < self.delivery.first_run
        return run if run and (is_from_earlier_release or not why_it_replaces_nothing(run)) else None

    def pass_over(self, **moves: Any) -> None:
        """Move the cursor, to be saved with the next success. This says nothing of a failing output."""
        self.cursor = replace(self.cursor, **moves)

    def move(self, **moves: Any) -> None:
        """Save the cursor with these fields changed, after work that has succeeded."""
        cursor = replace(self.cursor, **moves)
        self.lease.update(cursor=cursor.to_json(), pending=None, **NOT_FAILING)
        self.cursor, self._failures = cursor, 0
        if self._must_stop.is_set():
            raise TurnEnded

    def send(
        self, message: str, also_write: Callable[[Connection], None] = lambda _: None, **moves: Any
    ) -> None:
        """The message is stored with the cursor before it is sent, so that a repeat is the very same."""
        cursor = replace(self.cursor, **moves)
        with self.lease.updating(cursor=cursor.to_json(), pending=message) as connection:
            also_write(connection)
        self.cursor = cursor
        for _ in range(_TRIES - 1):
            try:
                self.transmit(message)
                break
            except CrawleryError as error:
                pause = self.note_failure(error)
                if pause > _LONGEST_PAUSE_IN_A_TURN or self._must_stop.wait(pause):
                    raise TurnEnded from None
        else:
            self.transmit(message)
        self.move(unconfirmed_items=0)

    def note_failure(self, error: Exception) -> float:
        """Return the pause before the next try."""
        # The message of any other error might quote a secret.
        problem = (
            str(error)
            if isinstance(error, CrawleryError)
            else f"{self.destination.shown} failed with {type(error).__name__}"
        )
        if not self._failures:
            crawl = self.delivery.crawl
            log.warning("%s; it will be tried again for %s", problem, crawl, extra={"crawl": crawl})
        pause: float = max(
            min(2 ** min(self._failures, 10), MAX_PAUSE_SECONDS), getattr(error, "retry_after", 0)
        )
        self._failures += 1
        self.lease.note_failure(problem, pause)
        return pause
