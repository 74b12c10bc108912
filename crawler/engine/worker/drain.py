"""Moving committed results from the outbox to the result store, and with that, spilling large queues."""

import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from crawler.engine.spilling.blocks import Blocks
from crawler.engine.spilling.spiller import Spiller
from crawler.frontier.redis import outbox, runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.model.record import StoreError

if TYPE_CHECKING:
    from crawler.store.store import Store

_POLL_SECONDS = 0.25
_PAUSE_AFTER_ERROR_SECONDS = 2
_PAUSE_FOR_OTHER_DRAINER_SECONDS = 0.7


def open_store_of(run: Run, local_urls: Sequence[str]) -> "Store":
    """Open the store that a run was seeded with. `local_urls` are tried before the run's own URL for it."""
    # SQLAlchemy is slow to import, and a worker may never need it.
    from crawler.store.store import Store

    for url in dict.fromkeys([*local_urls, run.config.store_url]):
        try:
            store = Store.open(url, create=False)
        except StoreError as error:
            problem = error
            continue
        if store.id == run.config.store_id:
            return store
        problem = StoreError(f'{store.display_url} is not the result store that "{run.name}" was seeded with')
        store.close()
    raise problem


class Drainer:
    """Any number of processes may drain at once, because the store ignores what it already has."""

    def __init__(
        self,
        redis: RedisConnection,
        local_urls: Sequence[str] = (),
        store: "Store | None" = None,
        finish: "Callable[[RedisConnection, str, Store], None] | None" = None,
    ) -> None:
        """`finish` is called with a run whose last results have been stored."""
        self._redis, self._finish = redis, finish
        self._local_urls = local_urls
        self._name = os.urandom(6).hex()
        # The open stores, keyed by store id.
        self._stores = {store.id: store} if store else {}
        # These are keyed by run id: the run's store, its config, whether it is marked as complete,
        # and when to try again. The keys of the last are the runs that `drain_all` visits.
        self._store_of: dict[str, Store] = {}
        self._config_of: dict[str, RunConfig] = {}
        self._complete: dict[str, bool] = {}
        self._paused_until: dict[str, float] = {}
        self._spillers: dict[str, Spiller] = {}

    def drain(self, run_id: str, *, force: bool = False) -> outbox.Backlog:
        """Store one batch, and return the backlog before it. A StoreError is also recorded for `status`."""
        backlog = outbox.offer_to_drain(
            self._redis, run_id, self._name, has_store=run_id in self._store_of, force=force
        )
        if not backlog.may_drain:
            return backlog
        try:
            store = self._store(run_id)
            if store and backlog.waiting and (batch := outbox.read(self._redis, run_id, backlog)):
                config = self._config_of[run_id]
                if not store.write(run_id, batch.commits, config.identity_rules):
                    raise StoreError(f"the result store {store.display_url} no longer holds this run")
                duplicates = store.duplicate_items(run_id) if config.options.may_leave_out_items else 0
                outbox.confirm(self._redis, run_id, self._name, batch, duplicates)
            if backlog.needs_finishing:
                self._complete.pop(run_id, None)
                if store and self._finish:
                    self._finish(self._redis, run_id, store)
            elif store and self._complete.get(run_id) != backlog.is_complete:
                store.mark_complete(run_id, backlog.is_complete)
                self._complete[run_id] = backlog.is_complete
        except StoreError as error:
            outbox.report_problem(self._redis, run_id, self._name, str(error))
            raise
        return backlog

    def spill_and_refill(self, run_id: str, backlog: outbox.Backlog) -> bool:
        """If this is the run's drainer, spill and refill for a moment. Returns whether more is to do."""
        if not (backlog.may_drain and backlog.may_need_spilling and (store := self._store_of.get(run_id))):
            return False
        if run_id not in self._spillers:
            self._spillers[run_id] = Spiller(Blocks(self._redis, run_id, lambda: store))
        try:
            return self._spillers[run_id].take_turn()
        except StoreError as error:
            outbox.report_problem(self._redis, run_id, self._name, str(error))
            raise

    def flush(self, run_id: str) -> outbox.Backlog:
        """Store all that had been committed when this was called. A crawl may go on adding more."""
        first = backlog = self.drain(run_id, force=True)
        while backlog.waiting and backlog.committed - backlog.waiting < first.committed:
            backlog = self.drain(run_id, force=True)
        return backlog

    def drain_all(self) -> float:
        """Store a batch of every run that may have results. Returns the seconds until the next call."""
        for run_id in runs.unended(self._redis):
            self._paused_until.setdefault(run_id, 0)
        is_behind, asleep = False, runs.asleep(self._redis)
        for run_id, paused_until in list(self._paused_until.items()):
            if run_id in asleep or paused_until > time.monotonic():
                continue
            try:
                backlog = self.drain(run_id)
                is_behind |= self.spill_and_refill(run_id, backlog)
            except StoreError:
                self._paused_until[run_id] = time.monotonic() + _PAUSE_AFTER_ERROR_SECONDS
                continue
            if not backlog.may_drain:
                self._paused_until[run_id] = time.monotonic() + _PAUSE_FOR_OTHER_DRAINER_SECONDS
            is_behind = is_behind or (
                backlog.may_drain and (backlog.waiting > BATCH or backlog.bytes > outbox.BATCH_BYTES)
            )
            if backlog.is_idle:
                for known in (
                    self._paused_until,
                    self._store_of,
                    self._config_of,
                    self._complete,
                    self._spillers,
                ):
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
                self._stores[run.config.store_id] = open_store_of(run, self._local_urls)
            store = self._stores[run.config.store_id]
            store.begin_run(run.name, run.number, run.id, run.config.options.item_key)
            self._store_of[run_id], self._config_of[run_id] = store, run.config
        return self._store_of[run_id]
