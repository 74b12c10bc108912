"""Moving committed results from the outbox to the result store."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from crawler.frontier import outbox, runs
from crawler.frontier.connection import BATCH, RedisConnection
from crawler.frontier.runs import Run
from crawler.model.record import StoreError

if TYPE_CHECKING:
    from crawler.store.store import Store

_POLL_SECONDS = 0.25
_REST_AFTER_ERROR_SECONDS = 2


def open_store_of(run: Run, own_urls: Sequence[str]) -> "Store":
    """The very store that a run was seeded with, wherever this machine reaches it. Never a new one."""
    # SQLAlchemy is slow to import, and a worker may never need it.
    from crawler.store.store import Store

    for url in dict.fromkeys([*own_urls, run.config.store_url]):
        try:
            store = Store.open(url, create=False)
        except StoreError as error:
            problem = error
            continue
        if store.id == run.config.store_id:
            return store
        problem = StoreError(f'{store.shown} is not the result store that "{run.name}" was seeded with')
        store.close()
    raise problem


class Drainer:
    """Any number may drain at once: the store ignores what it already has."""

    def __init__(
        self, redis: RedisConnection, own_urls: Sequence[str] = (), store: "Store | None" = None
    ) -> None:
        self._redis = redis
        self._own_urls = own_urls
        self._name = os.urandom(6).hex()
        self._stores = {store.id: store} if store else {}
        self._store_of: dict[str, Store] = {}
        self._complete: dict[str, bool] = {}
        self._resting_until: dict[str, float] = {}

    def drain(self, run_id: str, *, insist: bool = False) -> outbox.Backlog:
        """Store one batch, and say what was waiting. Raises StoreError, after telling `status` of it."""
        waiting = outbox.look(
            self._redis, run_id, self._name, reached=run_id in self._store_of, insist=insist
        )
        if not waiting.my_turn:
            return waiting
        try:
            store = self._store(run_id)
            if store and waiting.backlog and (batch := outbox.take(self._redis, run_id, waiting)):
                if not store.write(run_id, batch.deliveries):
                    raise StoreError(f"the result store {store.shown} no longer holds this run")
                outbox.confirm(self._redis, run_id, self._name, batch)
            if store and self._complete.get(run_id) != waiting.complete:
                store.mark_complete(run_id, waiting.complete)
                self._complete[run_id] = waiting.complete
        except StoreError as error:
            outbox.report_problem(self._redis, run_id, self._name, str(error))
            raise
        return waiting

    def flush(self, run_id: str) -> None:
        """Store all that had been committed when this was called. A crawl may go on adding more."""
        first = waiting = self.drain(run_id, insist=True)
        while waiting.backlog and waiting.committed - waiting.backlog < first.committed:
            waiting = self.drain(run_id, insist=True)

    def drain_all(self) -> float:
        """Take a turn at every run that may have results. Returns the seconds until the next call."""
        for run_id in runs.running(self._redis):
            self._resting_until.setdefault(run_id, 0)
        is_behind = False
        for run_id, resting_until in list(self._resting_until.items()):
            if resting_until > time.monotonic():
                continue
            try:
                waiting = self.drain(run_id)
            except StoreError:
                self._resting_until[run_id] = time.monotonic() + _REST_AFTER_ERROR_SECONDS
                continue
            is_behind = is_behind or (waiting.my_turn and (waiting.backlog > BATCH or waiting.bytes > 8e6))
            if waiting.idle:
                for known in (self._resting_until, self._store_of, self._complete):
                    known.pop(run_id, None)
        return 0 if is_behind else _POLL_SECONDS

    def close(self) -> None:
        for store in self._stores.values():
            store.close()

    def _store(self, run_id: str) -> "Store | None":
        if run_id not in self._store_of:
            if not (run := runs.load(self._redis, run_id)):
                return None
            if run.config.store_id not in self._stores:
                self._stores[run.config.store_id] = open_store_of(run, self._own_urls)
            store = self._stores[run.config.store_id]
            store.begin_run(run.name, run.number, run.id)
            self._store_of[run_id] = store
        return self._store_of[run_id]
