"""Judges a crawl's runs, and keeps each verdict in the result store.

A run is judged as it is finished. One that has no verdict, or has changed since, is judged when it is asked
about. Wherever a function takes a `status`, give that of the run if Redis still has the run.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, func, select

from crawler.features.health import checks
from crawler.features.health.measuring import measure
from crawler.frontier.redis.status import Status
from crawler.model.health import Baseline, Health, HealthWarning, Kind
from crawler.model.record import StoreError
from crawler.store.store import Store
from crawler.store.tables import IS_VISIBLE, pages, runs

# Judging a run means reading all its items, so only this many earlier runs are judged for a later one.
_MAX_EARLIER_RUNS_JUDGED = 5
_NOTHING_FETCHED = HealthWarning(
    Kind.NOTHING_FETCHED,
    "Nothing was fetched, because an earlier command had spent this run's budget. "
    "A job that is repeated with --max-pages or --max-time needs --new-run.",
)


def health_of(
    store: Store, run_id: str, status: Status | None = None, missed_checks: Sequence[str] = ()
) -> Health | None:
    """A run's health, or None if it has not finished. Any `missed_checks` become a part of its verdict."""
    if not (health := _verdict(store, run_id, status)):
        return None
    if missed_checks:
        kept = [warning for warning in health.warnings if warning.kind != Kind.MISSED_CHECK]
        missed = [HealthWarning(Kind.MISSED_CHECK, f"{message}.") for message in missed_checks]
        health = replace(health, warnings=(*kept, *missed), is_accepted=False)
        _save(store, run_id, health)
    if status and status.was_reopened_with_spent_budget and status.queued:
        # This is not saved, because it is the command that was at fault, and not the run's results.
        return replace(health, warnings=(_NOTHING_FETCHED, *health.warnings), is_accepted=False)
    return health


def accept(store: Store, run_id: str, status: Status | None = None) -> Health | None:
    """Make a run healthy whatever its warnings. Returns its health before, or None if it has not finished."""
    health = _verdict(store, run_id, status)
    if health and not health.is_healthy:
        _save(store, run_id, replace(health, is_accepted=True))
    return health


def doubts_about(store: Store, run_id: str, status: Status | None = None) -> Sequence[HealthWarning]:
    """The reasons not to conclude from a run, whether it has finished or not, that an item is gone."""
    if health := _verdict(store, run_id, status):
        return () if health.is_healthy else health.warnings
    run = _run_row(store, run_id)
    with store.database.reading() as connection:
        figures = measure(connection, run.run)
    return checks.request_warnings(figures, _baseline_for(store, run))


def _verdict(store: Store, run_id: str, status: Status | None) -> Health | None:
    if status and status.state != "finished":
        return None
    run = _run_row(store, run_id)
    if health := _saved_verdict(store, run, status):
        return health
    # A run that a budget has ended is finished, but the store does not call it complete.
    if status or run.state == "complete":
        return _judge(store, run, _baseline_for(store, run), status)
    return None


def _run_row(store: Store, run_id: str) -> Row[Any]:
    if rows := store.database.rows(select(runs).where(runs.c.id == run_id, IS_VISIBLE)):
        return rows[0]
    raise StoreError(f"the result store {store.display_url} does not hold this run")


def _baseline_for(store: Store, run: Row[Any]) -> Baseline | None:
    query = select(runs).where(runs.c.crawl == run.crawl, runs.c.number < run.number, IS_VISIBLE)
    baseline = None
    unjudged: list[Row[Any]] = []
    for earlier in store.database.rows(query.order_by(runs.c.number.desc(), runs.c.run.desc())):
        if health := _saved_verdict(store, earlier):
            baseline = health.next_baseline
            break
        if earlier.state == "complete" and len(unjudged) < _MAX_EARLIER_RUNS_JUDGED:
            unjudged.append(earlier)
    for earlier in reversed(unjudged):
        baseline = _judge(store, earlier, baseline).next_baseline
    return baseline


def _saved_verdict(store: Store, run: Row[Any], status: Status | None = None) -> Health | None:
    """The saved verdict, unless the run has changed since."""
    if not run.health:
        return None
    health = Health.from_json(run.health)
    # This spares each scrape of the metrics a pass over the run's records.
    if status and status.fields.committed == health.commits:
        return health
    with store.database.reading() as connection:
        return health if health.records_checksum == _records_checksum(connection, run.run) else None


def _records_checksum(connection: Connection, run: int) -> int:
    """A record that is added or replaced has a higher sequence number than any before, so the sum changes."""
    # The remainders keep the sum within the 64 bits that SQLite allows it.
    total = select(func.sum(pages.c.sequence % 1_000_000_007)).where(pages.c.run == run)
    return int(connection.scalar(total) or 0)


def _judge(store: Store, run: Row[Any], baseline: Baseline | None, status: Status | None = None) -> Health:
    if not baseline and run.health:
        # The run has changed, and the earlier runs may have been pruned since it was first judged.
        baseline = Health.from_json(run.health).baseline
    with store.database.reading() as connection:
        figures, checksum = measure(connection, run.run), _records_checksum(connection, run.run)
    health = Health(run.number, figures, checks.warnings_for(figures, baseline), baseline, checksum)
    if status:
        fields = status.fields
        health = replace(health, commits=fields.committed, differing_duplicates=fields.differing_duplicates)
    # Another command may have judged and even accepted the run meanwhile, and then its verdict stays.
    unchanged = runs.update().where(runs.c.id == run.id, runs.c.health.is_not_distinct_from(run.health))
    # A command that may only read the store still gets its answer.
    with suppress(StoreError):
        store.database.execute(unchanged.where(IS_VISIBLE).values(health=health.to_json()))
    return health


def _save(store: Store, run_id: str, health: Health) -> None:
    update = runs.update().where(runs.c.id == run_id, IS_VISIBLE)
    store.database.execute(update.values(health=health.to_json()))
