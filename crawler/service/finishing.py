"""Finishing a run: checking it, judging it, and publishing it or holding it back.

Whichever process stores the run's last results does this, which is usually a worker.
"""

import logging
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from crawler.engine import run_hooks
from crawler.engine.run_hooks import LiveRun
from crawler.engine.worker.drain import open_store_of
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, read_status
from crawler.model.record import Ending, StoreError
from crawler.service.definition import Checks
from crawler.store.open_run import OpenRun

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)

AFTER_A_LOSS = "; the next `crawlery run` or `seed` starts afresh"


def finish(redis: RedisConnection, run_id: str, store: "Store") -> None:
    """Every step is safe to repeat. If this process dies, another takes over once its lease has ended."""
    if not runs.begin_finishing(redis, run_id):
        return
    run, status = runs.load(redis, run_id), read_status(redis, run_id, hosts=0)
    if not (run and status and status.is_finishing):
        return

    # These import SQLAlchemy, which is slow, and a worker may never need it.
    from crawler.service.checks import missed_checks
    from crawler.service.publishing import publish_or_hold_back, why_it_replaces_nothing, withdraw_for_loss
    from crawler.store.publishing import note_ending

    if loss := find_loss(run, store, status):
        log.error("%s", loss + AFTER_A_LOSS, extra={"crawl": run.name})
        withdraw_for_loss(store, run_id, loss)
        runs.end_finishing(redis, run_id, status.fields, loss=loss + AFTER_A_LOSS)
        return
    store.mark_complete(run_id, not status.queued)
    store.note_content(run_id, run.config.options.content)

    stored, checks = OpenRun.of(run, store, status), Checks.from_json(status.fields.checks)
    missed = missed_checks(LiveRun(redis, run, status, lambda: store, _plain_command), checks)
    health = run_hooks.health_of(stored, missed)
    is_healthy = health.is_healthy if health else not missed
    publish_or_hold_back(stored, health, checks, is_healthy=is_healthy)
    held_back, missed_check = (
        checks.holds_back and not is_healthy,
        missed[0] if missed and not is_healthy else None,
    )
    verdict = health.outcome if health else "healthy" if is_healthy else "unhealthy"
    reason = why_it_replaces_nothing(status, health, is_held_back=held_back)
    note_ending(store, run_id, Ending(verdict, status.fields.committed, missed_check, reason))
    runs.end_finishing(redis, run_id, status.fields, held_back=held_back, missed_check=missed_check)


def _plain_command(*words: str) -> str:
    return " ".join(["crawlery", *words])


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
