"""Opens the result store, and begins, writes and deletes its runs. `queries.py` reads them."""

import time
from collections.abc import Iterable
from typing import Any, Self

from sqlalchemy import Column, ColumnElement, Table, bindparam, exists, select

from crawler.model.record import Commit, StoredRun, StoreError
from crawler.store import schema
from crawler.store.database import Database
from crawler.store.tables import (
    IS_VISIBLE,
    REFERENCE_TABLES,
    captures,
    identity,
    items,
    pages,
    refusals,
    runs,
)
from crawler.store.text import storable
from crawler.store.writing import write_batch

# The most that one transaction deletes or copies, so that it never blocks other writers for long.
ROWS_PER_TRANSACTION = 2000
FILES_PER_TRANSACTION = 50
# Writing a row takes about as long as sending this many more bytes.
ROW_OVERHEAD_BYTES = 200

_IS_DRAFT = runs.c.state == "draft"
# The lock on a run's row serialises its writers, so the ids of its items become visible in order.
_LOCK_RUN = select(runs.c.run).where(runs.c.id == bindparam("id"), IS_VISIBLE | _IS_DRAFT).with_for_update()


class Store:
    """Thread-safe. Every method raises StoreError when the database fails, and is then safe to retry."""

    def __init__(self, database: Database, id: str) -> None:
        self.database = database
        # This random id tells the store apart from another at the same path on another machine.
        self.id = id
        # `url` is for other processes to open, and may hold a password. `display_url` is for messages.
        self.url = database.backend.url
        self.display_url = database.backend.display_url

    @classmethod
    def open(cls, url: str, *, create: bool) -> Self:
        """Open a path, sqlite:///absolute/path or a PostgreSQL URL. With `create`, make a missing store."""
        database = Database(url)
        try:
            return cls(database, schema.ensure_current(database, create))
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
        """Refuse a store that belongs to another project. With `claim`, take one that has no owner yet.

        The store knows crawls by name alone, so two projects would read and delete each other's runs.
        """
        if claim:
            with self.database.writing() as connection:
                unowned = identity.update().where(identity.c.project.is_(None))
                connection.execute(unowned.values(project=project))
        with self.database.reading() as connection:
            owner = connection.scalar(select(identity.c.project))
        if owner not in (None, project):
            whose = f"--project {owner}" if owner else "crawls without a --project"
            raise StoreError(
                f"the result store {self.display_url} belongs to {whose}; "
                "each project needs a --store of its own"
            )

    def begin_run(self, crawl: str, number: int, run_id: str) -> None:
        """Do nothing if the run has already begun, even if it has been deleted since."""
        row = {"id": run_id, "crawl": storable(crawl), "number": number, "started_at": time.time()}
        with self.database.writing() as connection:
            connection.execute(self.database.backend.insert_or_ignore(runs), {**row, "state": "open"})

    def begin_draft(self, crawl: str, run_id: str) -> None:
        """Begin a draft: a run that readers do not see until `publish`. It replaces any earlier draft."""
        self._delete(_IS_DRAFT & (runs.c.crawl == storable(crawl)))
        row = {"id": run_id, "crawl": storable(crawl), "number": 0, "started_at": time.time()}
        with self.database.writing() as connection:
            connection.execute(runs.insert(), {**row, "state": "draft"})

    def publish_draft(self, run_id: str, number: int) -> bool:
        """Turn a draft into a complete run. Return False if the draft was deleted."""
        update = runs.update().where(runs.c.id == run_id, _IS_DRAFT).values(number=number, state="complete")
        with self.database.writing() as connection:
            return connection.execute(update).rowcount == 1

    def delete_draft(self, run_id: str) -> None:
        """Do nothing if the draft has been published."""
        self._delete(_IS_DRAFT & (runs.c.id == run_id))

    def runs(self, crawl: str | None = None) -> list[StoredRun]:
        """Return the runs sorted by crawl, and then from the oldest to the newest."""
        query = select(runs).where(IS_VISIBLE).order_by(runs.c.crawl, runs.c.number, runs.c.run)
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
            connection.execute(runs.update().where(runs.c.id == run_id, IS_VISIBLE).values(state=state))

    def write(self, run_id: str, commits: Iterable[Commit]) -> bool:
        """Store the commits in one transaction. If the run was deleted or never begun, return False."""
        batch = list(commits)
        with self.database.writing(sum(map(estimated_bytes, batch))) as connection:
            run = connection.scalar(_LOCK_RUN, {"id": run_id})
            if run is not None:
                write_batch(self.database.backend, connection, run, batch)
        return run is not None

    def delete_run(self, run_id: str) -> None:
        """Hide the run at once, and delete its rows in batches, so that other crawls can write meanwhile."""
        crawl = select(runs.c.crawl).where(runs.c.id == run_id).scalar_subquery()
        # The crawl's drafts are deleted too, since nothing else would find one that was abandoned.
        self._delete(((runs.c.id == run_id) & IS_VISIBLE) | ((runs.c.crawl == crawl) & _IS_DRAFT))

    def _delete(self, condition: ColumnElement[bool]) -> None:
        with self.database.writing() as connection:
            connection.execute(runs.update().where(condition).values(state="deleting"))
        # This also finishes any deletion that was interrupted.
        with self.database.reading() as connection:
            being_deleted = connection.scalars(select(runs.c.run).where(runs.c.state == "deleting")).all()
        for run in being_deleted:
            for key in (items.c.id, pages.c.id, refusals.c.url_hash, captures.c.page):
                while self._delete_rows(run, key):
                    _let_others_write()
            for table in REFERENCE_TABLES:
                while self._delete_content(run, table):
                    _let_others_write()
            with self.database.writing() as connection:
                connection.execute(runs.update().where(runs.c.run == run).values(state="deleted", setup=None))

    def _delete_rows(self, run: int, key: Column[Any]) -> bool:
        """Delete one batch of a run's rows, and return whether there may be more."""
        of_run = key.table.c.run == run
        with self.database.writing() as connection:
            end = connection.scalar(
                select(key).where(of_run).order_by(key).offset(ROWS_PER_TRANSACTION).limit(1)
            )
            connection.execute(key.table.delete().where(of_run, *([] if end is None else [key < end])))
        return end is not None

    def _delete_content(self, run: int, table: Table) -> bool:
        """Delete one batch of a run's references, and the files or bodies that no other run refers to."""
        references = REFERENCE_TABLES[table]
        of_run = references.c.run == run
        with self.database.writing() as connection:
            self.database.backend.lock(connection, "files")
            names = connection.scalars(
                select(references.c.name).where(of_run).limit(FILES_PER_TRANSACTION)
            ).all()
            connection.execute(references.delete().where(of_run, references.c.name.in_(names)))
            in_use = exists().where(references.c.name == table.c.name)
            connection.execute(table.delete().where(table.c.name.in_(names), ~in_use))
        return len(names) == FILES_PER_TRANSACTION


def estimated_bytes(commit: Commit) -> int:
    """Estimate the cost of writing a commit, in bytes."""
    rows = 1 + len(commit.items) + len(commit.refusals)
    blobs = [*commit.files.values(), commit.capture.packed if commit.capture else b""]
    return ROW_OVERHEAD_BYTES * rows + sum(map(len, commit.items)) + sum(map(len, blobs))


def _let_others_write() -> None:
    # SQLite keeps no queue of writers: one that is waiting gets in only if it finds the file free.
    time.sleep(0.01)
