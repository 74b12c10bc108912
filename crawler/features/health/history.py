"""Judges a crawl's runs, and keeps each verdict in the result store.

A run is judged as it is finished. One that has no verdict, or has changed since, is judged when it is asked
about.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, func, select

from crawler.features.health import baselines, checks, measuring
from crawler.features.health.request_checks import request_warnings
from crawler.model.coverage import Coverage
from crawler.model.figures import Figures
from crawler.model.health import Baseline, Health, HealthWarning, Kind
from crawler.model.record import StoreError
from crawler.store.open_run import OpenRun
from crawler.store.publishing import withdraw_within
from crawler.store.store import Store
from crawler.store.tables import IS_VISIBLE, pages, runs

# A baseline is sought among this many earlier runs, and in the published one.
_MAX_EARLIER_RUNS = 30
# Judging a run means reading all its items, so only this many earlier runs are judged for a later one.
_MAX_EARLIER_RUNS_JUDGED = 5


def health_of(run: OpenRun, missed_checks: Sequence[str] | None = None) -> Health | None:
    """A run's health, or None if it has not finished. `missed_checks` replace those in its verdict."""
    if not (health := _verdict(run)) or missed_checks is None:
        return health
    others = [warning for warning in health.warnings if warning.kind != Kind.MISSED_CHECK]
    missed = [HealthWarning(Kind.MISSED_CHECK, _as_sentence(message)) for message in missed_checks]
    if (warnings := (*others, *missed)) != health.warnings:
        is_accepted = health.is_accepted and {*missed} <= {*health.warnings}
        _save(run.store, run.id, health := replace(health, warnings=warnings, is_accepted=is_accepted))
    return health


def _as_sentence(message: str) -> str:
    return message[0].upper() + message[1:] + ("" if message.endswith("?") else ".")


def accept(run: OpenRun) -> Health | None:
    """Make a run healthy or, if it is a healthy trial, a full run. None if it has not finished.

    These are two steps, so that accepting a trial's warnings does not put the trial in a full run's place.
    """
    health = _verdict(run)
    if health and not health.is_healthy:
        _save(run.store, run.id, health := replace(health, is_accepted=True))
    elif health and health.is_trial:
        _save(run.store, run.id, health := replace(health, is_accepted_as_full=True))
    return health


def make_trial(run: OpenRun, of_run: int) -> None:
    if health := _verdict(run):
        _save(run.store, run.id, replace(health, trial_of=of_run, is_accepted_as_full=False))


def doubts_about(run: OpenRun) -> Sequence[HealthWarning]:
    """The reasons not to conclude from a run, whether it has finished or not, that an item is gone."""
    if health := _verdict(run):
        return () if health.is_healthy else health.warnings
    row = _run_row(run.store, run.id)
    with run.store.database.reading() as connection:
        figures = measuring.measure(connection, row.run)
    return request_warnings(figures, next(iter(_earlier_baselines(run.store, row)), None))


def _verdict(run: OpenRun) -> Health | None:
    if run.status and run.status.state != "finished":
        return None
    row = _run_row(run.store, run.id)
    saved = Health.from_json(row.health) if row.health else None
    if saved and _is_current(saved, run, row):
        return saved
    # A run that a budget has ended is finished, but the store does not call it complete.
    if not (run.status or row.state == "complete"):
        return None
    _judge_earlier_runs(run.store, row)
    return _judge(run, row, saved)


def _run_row(store: Store, run_id: str) -> Row[Any]:
    if rows := store.database.rows(select(runs).where(runs.c.id == run_id, IS_VISIBLE)):
        return rows[0]
    raise StoreError(f"the result store {store.display_url} does not hold this run")


def _is_current(saved: Health, run: OpenRun, row: Row[Any]) -> bool:
    # This spares each scrape of the metrics a pass over the run's records.
    if run.status and run.status.fields.committed == saved.commits:
        return True
    with run.store.database.reading() as connection:
        return saved.records_checksum == _records_checksum(connection, row.run)


def _records_checksum(connection: Connection, run: int) -> int:
    """A record that is added or replaced has a higher sequence number than any before, so the sum changes."""
    # The remainders keep the sum within the 64 bits that SQLite allows it.
    total = select(func.sum(pages.c.sequence % 1_000_000_007)).where(pages.c.run == run)
    return int(connection.scalar(total) or 0)


def _earlier_rows(store: Store, row: Row[Any]) -> list[Row[Any]]:
    """The latest comes first."""
    query = select(runs).where(runs.c.crawl == row.crawl, runs.c.number < row.number, IS_VISIBLE)
    query = query.order_by(runs.c.number.desc(), runs.c.run.desc())
    published = query.where(runs.c.publication.is_not(None)).limit(1)
    return [*store.database.rows(query.limit(_MAX_EARLIER_RUNS)), *store.database.rows(published)]


def _judge_earlier_runs(store: Store, row: Row[Any]) -> None:
    """Judge the runs since the last one with a verdict, which an earlier release may have left unjudged."""
    unjudged: dict[str, Row[Any]] = {}
    for earlier in _earlier_rows(store, row):
        if earlier.health or len(unjudged) == _MAX_EARLIER_RUNS_JUDGED:
            break
        if earlier.state == "complete":
            unjudged[earlier.id] = earlier
    for earlier in reversed(unjudged.values()):
        _judge(OpenRun(store, earlier.crawl, earlier.id, earlier.number), earlier, None)


def _earlier_baselines(store: Store, row: Row[Any]) -> list[Baseline]:
    """The healthy runs before this one, the latest first. A verdict's copy of one outlasts `prune`."""
    found: dict[int, Baseline] = {}
    for earlier in _earlier_rows(store, row):
        if earlier.health and (baseline := Health.from_json(earlier.health).next_baseline):
            if baseline.run == earlier.number:
                if not baseline.coverage.options:
                    baseline = replace(baseline, coverage=Coverage(ended_on_budget=earlier.state == "open"))
                found[baseline.run] = baseline
            found.setdefault(baseline.run, baseline)
    if row.health and (own := Health.from_json(row.health).baseline):
        found.setdefault(own.run, own)
    return [found[number] for number in sorted(found, reverse=True)]


def _judge(run: OpenRun, row: Row[Any], saved: Health | None) -> Health:
    with run.store.database.reading() as connection:
        figures, checksum = measuring.measure(connection, row.run), _records_checksum(connection, row.run)
    coverage = run.coverage or (saved.coverage if saved else Coverage())
    health = _compared(run.store, row, figures, coverage, checksum)
    if run.status:
        fields = run.status.fields
        health = replace(health, commits=fields.committed, differing_duplicates=fields.differing_duplicates)
    if saved and saved.is_accepted_as_full:
        health = replace(health, is_accepted_as_full=True)
    if saved and saved.is_accepted:
        # A retry that leaves the run no worse must not undo the user's decision.
        kinds, accepted_kinds = ({warning.kind for warning in one.warnings} for one in (health, saved))
        missed = [warning for warning in saved.warnings if warning.kind == Kind.MISSED_CHECK]
        if kinds <= accepted_kinds:
            health = replace(health, warnings=(*health.warnings, *missed), is_accepted=True)
    # A command that may only read the store still gets its answer.
    with suppress(StoreError):
        # Another command may have judged and even accepted the run meanwhile, and then its verdict stays.
        _save(run.store, run.id, health, runs.c.health.is_not_distinct_from(row.health))
    return health


def _compared(store: Store, row: Row[Any], figures: Figures, coverage: Coverage, checksum: int) -> Health:
    earlier, own = _earlier_baselines(store, row), Baseline(row.number, figures, coverage)
    if baselines.has_changing_seeds(own, earlier):
        own = replace(own, figures=replace(figures, seed_sample=[]))
    last_full = next((one for one in earlier if not one.is_trial), None)
    trial_of = last_full.run if last_full and baselines.is_trial_of(own, last_full) else None
    own = replace(own, is_trial=trial_of is not None)
    baseline = baselines.baseline_for(own, earlier)
    warnings = checks.warnings_for(own, baseline, last_full)
    return Health(row.number, figures, warnings, baseline, checksum, coverage=coverage, trial_of=trial_of)


def _save(store: Store, run_id: str, health: Health, *conditions: Any) -> None:
    """A run that was published as healthy is withdrawn in the same step, if it no longer is."""
    update = runs.update().where(runs.c.id == run_id, IS_VISIBLE, *conditions)
    update = update.values(health=health.to_json(), item_count=health.figures.items)
    with store.database.writing() as connection:
        if connection.execute(update).rowcount and not health.is_healthy:
            published = select(runs.c.run).where(runs.c.id == run_id, runs.c.publication == "healthy")
            if run := connection.scalar(published):
                withdraw_within(connection, run)
