"""The starts that callers have asked for, so that a request which is sent again starts nothing more."""

import time
from typing import NamedTuple

from sqlalchemy import select

from crawler.store.store import Store
from crawler.store.tables import starts


class Start(NamedTuple):
    id: str
    request_digest: str
    crawl: str
    run_id: str
    # The run's number, once it has all its seeds.
    number: int | None = None


def reserve(store: Store, start: Start) -> Start:
    """Store it, unless there is one with its id. Returns the one that is stored."""
    with store.database.writing() as connection:
        insert = store.database.insert_or_ignore(starts)
        connection.execute(insert.values(**start._asdict(), created_at=time.time()))
        query = select(*(starts.c[name] for name in Start._fields)).where(starts.c.id == start.id)
        return Start(*connection.execute(query).one())


def complete(store: Store, id: str, number: int) -> None:
    store.database.execute(starts.update().where(starts.c.id == id).values(number=number))


def delete(store: Store, id: str) -> None:
    store.database.execute(starts.delete().where(starts.c.id == id))


def delete_older(store: Store, seconds: float) -> None:
    is_old = starts.c.created_at < time.time() - seconds
    if store.database.rows(select(starts.c.id).where(is_old).limit(1)):
        store.database.execute(starts.delete().where(is_old))
