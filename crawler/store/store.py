"""The result store: a record of each request and its items, by run. `queries.py` reads it."""

import time
from collections.abc import Iterable
from typing import Any, Self

from sqlalchemy import Column, ColumnElement, Table, bindparam, exists, select

from crawler.model.record import Commit, StoredRun, StoreError
from crawler.store import schema
from crawler.store.database import Database
from crawler.store.tables import LIVE, USERS_OF, captures, identity, items, pages, refusals, runs
from crawler.store.text import storable
from crawler.store.writing import write_batch

__all__ = ["Store", "StoreError"]

ROWS_AT_ONCE = 2000
FILES_AT_ONCE = 50

_DRAFT = runs.c.state == "draft"
# Writers of a run take turns on its row, so the ids of its items become visible in order.
_TAKE_TURN = select(runs.c.run).where(runs.c.id == bindparam("id"), LIVE | _DRAFT).with_for_update()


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

    def check_project(self, project: str, *, claim: bool) -> None:
        """Crawls are known here by name alone, so a second project would read and delete the first's."""
        if claim:
            with self.database.writing() as connection:
                unowned = identity.update().where(identity.c.project.is_(None))
                connection.execute(unowned.values(project=project))
        with self.database.reading() as connection:
            owner = connection.scalar(select(identity.c.project))
        if owner not in (None, project):
            whose = f"--project {owner}" if owner else "crawls without a --project"
            raise StoreError(
                f"the result store {self.shown} belongs to {whose}; each project needs a --store of its own"
            )

    def begin_run(self, crawl: str, number: int, run_id: str) -> None:
        """Does nothing for a run that has begun, even if it was deleted since."""
        row = {"id": run_id, "crawl": storable(crawl), "number": number, "started_at": time.time()}
        with self.database.writing() as connection:
            connection.execute(self.database.backend.insert_new(runs), {**row, "state": "open"})

    def begin_draft(self, crawl: str, run_id: str) -> None:
        """Begin a run that no reader sees until it is published, in place of any that was abandoned."""
        self._delete(_DRAFT & (runs.c.crawl == storable(crawl)))
        row = {"id": run_id, "crawl": storable(crawl), "number": 0, "started_at": time.time()}
        with self.database.writing() as connection:
            connection.execute(runs.insert(), {**row, "state": "draft"})

    def publish(self, run_id: str, number: int) -> bool:
        """Make a draft a complete run. False if it was deleted."""
        update = runs.update().where(runs.c.id == run_id, _DRAFT).values(number=number, state="complete")
        with self.database.writing() as connection:
            return connection.execute(update).rowcount == 1

    def delete_draft(self, run_id: str) -> None:
        """Does nothing once it is published."""
        self._delete(_DRAFT & (runs.c.id == run_id))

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
        state = "complete" if complete else "open"
        with self.database.writing() as connection:
            connection.execute(runs.update().where(runs.c.id == run_id, LIVE).values(state=state))

    def write(self, run_id: str, deliveries: Iterable[Commit]) -> bool:
        """Store all of these or none. False, with nothing stored, if the run was deleted or never begun."""
        batch = list(deliveries)
        with self.database.writing(sum(map(size_of, batch))) as connection:
            run = connection.scalar(_TAKE_TURN, {"id": run_id})
            if run is not None:
                write_batch(self.database.backend, connection, run, batch)
        return run is not None

    def delete_run(self, run_id: str) -> None:
        """The run vanishes at once; its rows go in batches, so that other crawls can write meanwhile."""
        crawl = select(runs.c.crawl).where(runs.c.id == run_id).scalar_subquery()
        # The crawl's drafts go too, since nothing else would find one that was abandoned.
        self._delete(((runs.c.id == run_id) & LIVE) | ((runs.c.crawl == crawl) & _DRAFT))

    def _delete(self, which: ColumnElement[bool]) -> None:
        with self.database.writing() as connection:
            connection.execute(runs.update().where(which).values(state="deleting"))
        # This also finishes any deletion that was cut short.
        with self.database.reading() as connection:
            doomed = connection.scalars(select(runs.c.run).where(runs.c.state == "deleting")).all()
        for run in doomed:
            for key in (items.c.id, pages.c.id, refusals.c.url_hash, captures.c.page):
                while self._delete_rows(run, key):
                    _let_others_write()
            for table in USERS_OF:
                while self._delete_shared(run, table):
                    _let_others_write()
            with self.database.writing() as connection:
                connection.execute(runs.update().where(runs.c.run == run).values(state="deleted", setup=None))

    def _delete_rows(self, run: int, key: Column[Any]) -> bool:
        """Delete one batch, and say whether there may be more."""
        of_run = key.table.c.run == run
        with self.database.writing() as connection:
            last = connection.scalar(select(key).where(of_run).order_by(key).offset(ROWS_AT_ONCE).limit(1))
            connection.execute(key.table.delete().where(of_run, *([] if last is None else [key < last])))
        return last is not None

    def _delete_shared(self, run: int, table: Table) -> bool:
        """Let go of a batch of files or bodies, and delete those that no other run uses."""
        users = USERS_OF[table]
        of_run = users.c.run == run
        with self.database.writing() as connection:
            self.database.backend.lock(connection, "files")
            names = connection.scalars(select(users.c.name).where(of_run).limit(FILES_AT_ONCE)).all()
            connection.execute(users.delete().where(of_run, users.c.name.in_(names)))
            in_use = exists().where(users.c.name == table.c.name)
            connection.execute(table.delete().where(table.c.name.in_(names), ~in_use))
        return len(names) == FILES_AT_ONCE


def size_of(delivery: Commit) -> int:
    """Roughly, in bytes. A row costs about as much time as a further 200."""
    rows = 1 + len(delivery.items) + len(delivery.refusals)
    blobs = [*delivery.files.values(), delivery.capture.packed if delivery.capture else b""]
    return 200 * rows + sum(map(len, delivery.items)) + sum(map(len, blobs))


def _let_others_write() -> None:
    # SQLite keeps no queue of writers: one that is waiting gets in only if it finds the file free.
    time.sleep(0.01)
