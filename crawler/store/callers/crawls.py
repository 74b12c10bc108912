"""What the server knows of a crawl beyond its definition. A server changes a crawl under its row's lease."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from crawler.store.database import advisory_lock
from crawler.store.jobs.leases import Lease, is_free, leased
from crawler.store.store import Store
from crawler.store.tables import caller_crawls, definitions
from crawler.store.text import storable

# If a server dies after a crawl was admitted, that crawl counts against its key for this long.
_ADMISSION_SECONDS = 30


class CallerCrawl(NamedTuple):
    crawl: str
    owner: str | None
    starting_run: str | None
    expires_at: float | None


def find(store: Store, crawl: str) -> CallerCrawl | None:
    return next(iter(_read(store, caller_crawls.c.crawl == storable(crawl))), None)


def owned(store: Store, owner: str | None = None) -> list[CallerCrawl]:
    """Those of one key, or of any."""
    return _read(store, caller_crawls.c.owner == owner if owner else caller_crawls.c.owner.is_not(None))


def needing_upkeep(store: Store) -> list[CallerCrawl]:
    """Those with an unfinished start, those that have expired and those left over, if their lease is free."""
    now, columns = store.database.now(), caller_crawls.c
    is_due = columns.starting_run.is_not(None) | (columns.expires_at <= now) | columns.owner.is_(None)
    return _read(store, is_due, is_free(caller_crawls, now))


def _read(store: Store, *conditions: ColumnElement[bool]) -> list[CallerCrawl]:
    query = select(*(caller_crawls.c[name] for name in CallerCrawl._fields)).where(*conditions)
    return [CallerCrawl._make(row) for row in store.database.rows(query.order_by(caller_crawls.c.crawl))]


def lease(store: Store, crawl: str, *, create: bool) -> AbstractContextManager[Lease | None]:
    if create and not find(store, crawl):
        store.database.execute(store.database.insert_or_ignore(caller_crawls).values(crawl=crawl))
    return leased(store, caller_crawls.c.crawl, crawl)


def admit(store: Store, crawl: str, key: str, limit: int, running: Collection[str], seen_at: float) -> bool:
    """Count a crawl against its key, unless that has `limit` others that run, start or are scheduled.

    `running` are the crawls that Redis had running at some moment after `seen_at`.
    """
    columns, now = caller_crawls.c, store.database.now()
    scheduled = select(definitions.c.crawl).where(definitions.c.cron.is_not(None))
    is_busy = (
        columns.crawl.in_(running)
        | columns.crawl.in_(scheduled)
        | columns.starting_run.is_not(None)
        | (columns.counted_until >= seen_at)
    )
    others = select(columns.crawl).where(columns.counted_for == key, columns.crawl != crawl, is_busy)
    with store.database.writing() as connection:
        advisory_lock(connection, f"admission {key}")
        if len(connection.scalars(others).all()) >= limit:
            return False
        update = caller_crawls.update().where(columns.crawl == crawl)
        connection.execute(update.values(counted_for=key, counted_until=now + _ADMISSION_SECONDS))
    return True


def delete(store: Store, crawl: str) -> None:
    if find(store, crawl):
        store.database.execute(caller_crawls.delete().where(caller_crawls.c.crawl == storable(crawl)))
