"""Finishing a run. Whichever process stores its last results does this, which is usually a worker."""

import logging
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from crawler.engine import run_hooks
from crawler.engine.worker.drain import open_store_of
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, read_status
from crawler.model.record import StoreError
from crawler.store.open_run import OpenRun

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)

AFTER_A_LOSS = "; the next `crawlery run` or `seed --new-run` starts afresh"


def finish(redis: RedisConnection, run_id: str, store: "Store") -> None:
    """Every step is safe to repeat. If this process dies, another takes over once its lease has ended."""
    if not runs.begin_finishing(redis, run_id):
        return
    run, status = runs.load(redis, run_id), read_status(redis, run_id, hosts=0)
    if not (run and status and status.is_finishing):
        return

    if loss := find_loss(run, store, status):
        loss += AFTER_A_LOSS
        log.error("%s", loss, extra={"crawl": run.name})
    else:
        store.mark_complete(run_id, not status.queued)
        run_hooks.health_of(OpenRun.of(run, store, status))
    runs.end_finishing(redis, run_id, status.fields.committed, loss)


def find_loss(run: Run, store: "Store", status: Status) -> str | None:
    """Describe the results that Redis has counted and the store lacks, as after a restore or a failover."""
    if status.state == "running" or status.outbox:
        return None
    stored, ended = _stored_outcomes(run, store), status.done + status.failed + status.skipped
    # A reparse is stored whole or not at all, and counts its requests in a way of its own.
    if run.config.is_reparse and stored:
        return None
    # A retry replaces records, so losing its results leaves the total as it was.
    if (lost := max(ended - stored.total(), status.done - stored["done"])) <= 0:
        return None
    return (
        f"the result store {store.display_url} has lost the results of {lost:,} of the "
        f"{ended:,} requests of run {run.number}"
    )


def _stored_outcomes(run: Run, store: "Store") -> Counter[str]:
    with ExitStack() as stack:
        if store.database.was_replaced():
            try:
                store = stack.enter_context(open_store_of(run, [store.url]))
            except StoreError:
                return Counter()
        return store.count_outcomes(run.id)
