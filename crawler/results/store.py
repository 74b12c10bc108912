"""The result store: a record of each request and its items, by run. `queries.py` reads it."""

import time
from collections.abc import Iterable
from typing import Any, Self

from sqlalchemy import Column, bindparam, exists, select

from crawler.results import schema
from crawler.results.database import Database
from crawler.results.records import Delivery, StoredRun, StoreError
from crawler.results.tables import LIVE, files, items, pages, refusals, run_files, runs
from crawler.results.text import storable
from crawler.results.writing import write_batch

__all__ = ["Store", "StoreError"]

ROWS_AT_ONCE = 2000
FILES_AT_ONCE = 50

# Writers of a run take turns on its row, so the ids of its items become visible in order.
_TAKE_TURN = select(runs.c.run).where(runs.c.id == bindparam("id"), LIVE).with_for_update()


class Store:
    """Any thread may use it. Every method raises StoreError when the database fails, and may be repeated."""

    def __init__(self, database: Database, id: str) -> None:
        self.database = database
        # Random, and made once: it tells this store from another at the same path on another machine.
        self.id = id
        # Absolute, for other processes. It may hold a password; `shown` does not.
        self.url = database.backend.url
        self.shown = database.backend.shown

    @classmethod
    def open(cls, url: str, *, create: bool) -> Self:
        """Open a path, sqlite:///absolute/path or a PostgreSQL URL. Only `create` may start a new store."""
        database = Database(url)
        try:
            return cls(database, schema.ready(database, create))
        except BaseException:
            database.backend.engine.dispose()
            raise

    def close(self) -> None:
        self.database.backend.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin_run(self, crawl: str, number: int, run_id: str) -> None:
        """Does nothing for a run that has begun, even if it was deleted since."""
        row = {"id": run_id, "crawl": storable(crawl), "number": number, "started_at": time.time()}
        with self.database.writing() as connection:
            connection.execute(self.database.backend.insert_new(runs), {**row, "state": "open"})

    def runs(self, crawl: str | None = None) -> list[StoredRun]:
        """By crawl, and the oldest first."""
        query = select(runs).where(LIVE).order_by(runs.c.crawl, runs.c.number, runs.c.run)
        if crawl is not None:
            query = query.where(runs.c.crawl == storable(crawl))
        with self.database.reading() as connection:
            return [
                StoredRun(row.crawl, row.number, row.id, row.started_at, row.state == "complete")
                for row in connection.execute(query)
            ]

    def mark_complete(self, run_id: str, complete: bool) -> None:
        self._set_state(run_id, "complete" if complete else "open")

    def write(self, run_id: str, deliveries: Iterable[Delivery]) -> bool:
        """Store all of these or none. False, with nothing stored, if the run was deleted or never begun."""
        batch = list(deliveries)
        with self.database.writing(sum(map(_size, batch))) as connection:
            run = connection.scalar(_TAKE_TURN, {"id": run_id})
            if run is not None:
                write_batch(self.database.backend, connection, run, batch)
        return run is not None

    def delete_run(self, run_id: str) -> None:
        """The run vanishes at once; its rows go in batches, so that other crawls can write meanwhile."""
        self._set_state(run_id, "deleting")
        # This also finishes any deletion that was cut short.
        with self.database.reading() as connection:
            doomed = connection.scalars(select(runs.c.run).where(runs.c.state == "deleting")).all()
        for run in doomed:
            for key in (items.c.id, pages.c.id, refusals.c.url_hash):
                while self._delete_rows(run, key):
                    _let_others_write()
            while self._delete_files(run):
                _let_others_write()
            with self.database.writing() as connection:
                connection.execute(runs.update().where(runs.c.run == run).values(state="deleted"))

    def _set_state(self, run_id: str, state: str) -> None:
        with self.database.writing() as connection:
            connection.execute(runs.update().where(runs.c.id == run_id, LIVE).values(state=state))

    def _delete_rows(self, run: int, key: Column[Any]) -> bool:
        """Delete one batch, and say whether there may be more."""
        of_run = key.table.c.run == run
        with self.database.writing() as connection:
            last = connection.scalar(select(key).where(of_run).order_by(key).offset(ROWS_AT_ONCE).limit(1))
            connection.execute(key.table.delete().where(of_run, *([] if last is None else [key < last])))
        return last is not None

    def _delete_files(self, run: int) -> bool:
        of_run = run_files.c.run == run
        with self.database.writing() as connection:
            self.database.backend.lock(connection, "files")
            names = connection.scalars(select(run_files.c.name).where(of_run).limit(FILES_AT_ONCE)).all()
            connection.execute(run_files.delete().where(of_run, run_files.c.name.in_(names)))
            in_use = exists().where(run_files.c.name == files.c.name)
            connection.execute(files.delete().where(files.c.name.in_(names), ~in_use))
        return len(names) == FILES_AT_ONCE


def _size(delivery: Delivery) -> int:
    """Roughly, in bytes. A row costs about as much time as a further 200."""
    rows = 1 + len(delivery.items) + len(delivery.refusals)
    return 200 * rows + sum(map(len, delivery.items)) + sum(map(len, delivery.files.values()))


def _let_others_write() -> None:
    # SQLite keeps no queue of writers: one that is waiting gets in only if it finds the file free.
    time.sleep(0.01)
