"""The definitions that outlast a command, and their schedules."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select

from crawler.model.delivery import Failure
from crawler.store.jobs.leases import NOT_FAILING, Lease, failure_of, is_free, leased
from crawler.store.store import Store
from crawler.store.tables import definitions, deliveries, runs
from crawler.store.text import storable


@dataclass(frozen=True)
class Schedule:
    crawl: str
    cron: str
    timezone: str
    keep: int | None
    # When the next run is due, in seconds since the epoch. This moves on once that run has all its seeds.
    due_at: float
    # The id of the run that is being started for that time.
    starting_run: str | None = None
    failure: Failure | None = None


def _of(crawl: str) -> ColumnElement[bool]:
    return definitions.c.crawl == storable(crawl)


def load(store: Store, crawl: str) -> str | None:
    rows = store.database.rows(select(definitions.c.definition).where(_of(crawl)))
    return rows[0].definition if rows else None


def names(store: Store) -> list[str]:
    return [crawl for (crawl,) in store.database.rows(select(definitions.c.crawl))]


def save(store: Store, crawl: str, definition: str) -> None:
    with store.database.writing() as connection:
        row = {"crawl": storable(crawl), "definition": definition}
        connection.execute(store.database.insert_or_ignore(definitions).values(row))
        connection.execute(definitions.update().where(_of(crawl)).values(definition=definition, retry_at=0))


def swap(store: Store, crawl: str, old: str, new: str) -> None:
    """Replace a definition, unless a command has just replaced it with another."""
    unchanged = definitions.update().where(_of(crawl), definitions.c.definition == old)
    store.database.execute(unchanged.values(definition=new))


def delete(store: Store, crawl: str) -> None:
    if load(store, crawl):
        store.database.execute(definitions.delete().where(_of(crawl)))


def set_schedule(store: Store, crawl: str, schedule: Schedule | None) -> None:
    """The crawl must have a definition. A process that is starting its run loses the lease on that."""
    values = {name: schedule and getattr(schedule, name) for name in ("cron", "timezone", "keep", "due_at")}
    update = definitions.update().where(_of(crawl))
    store.database.execute(update.values(**values, **NOT_FAILING, holder=None, leased_until=0))


def schedules(store: Store) -> list[Schedule]:
    return _read(store)


def schedule_of(store: Store, crawl: str) -> Schedule | None:
    return next(iter(_read(store, _of(crawl))), None)


def due_schedules(store: Store) -> list[Schedule]:
    """Those that any process could take now. A run that has only some of its seeds is due too."""
    now = store.database.now()
    is_due = (definitions.c.due_at <= now) | definitions.c.starting_run.is_not(None)
    return _read(store, is_due, is_free(definitions, now))


def _read(store: Store, *conditions: ColumnElement[bool]) -> list[Schedule]:
    columns = (column for column in definitions.c if column.name != "definition")
    query = select(*columns).where(definitions.c.cron.is_not(None), *conditions).order_by(definitions.c.crawl)
    return [
        Schedule(row.crawl, row.cron, row.timezone, row.keep, row.due_at, row.starting_run, failure_of(row))
        for row in store.database.rows(query)
    ]


def lease(store: Store, crawl: str) -> AbstractContextManager[Lease | None]:
    return leased(store, definitions.c.crawl, storable(crawl))


def note_due_time(store: Store, run_id: str, due_at: float) -> None:
    store.database.execute(runs.update().where(runs.c.id == run_id).values(due_at=due_at))


def has_jobs(store: Store) -> bool:
    """Whether any crawl has a schedule or a delivery."""
    with store.database.reading() as connection:
        return any(
            connection.scalar(select(column).where(column.is_not(None)).limit(1))
            for column in (definitions.c.cron, deliveries.c.destination)
        )
