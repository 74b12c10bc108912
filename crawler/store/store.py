"""Opens the result store, and begins, writes and deletes its runs. `queries.py` reads them."""

import json
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

from sqlalchemy import ColumnElement, Table, bindparam, exists, func, select

from crawler.errors import UsageError, require_extra
from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.model.record import Commit, Ending, StoredRun, StoreError
from crawler.store import schema
from crawler.store.database import Database, advisory_lock
from crawler.store.deleting import delete_rows
from crawler.store.sqlite import SQLite
from crawler.store.tables import IS_VISIBLE, REFERENCE_TABLES, RUN_ROW_KEYS, deliveries, identity, pages, runs
from crawler.store.text import storable
from crawler.store.waking import wake_deliveries
from crawler.store.writing import supersede_kept, write_batch

# One transaction handles at most this many archived rows or files, so other writers never wait for long.
ROWS_PER_TRANSACTION = 2000
FILES_PER_TRANSACTION = 50
# Writing a row takes about as long as sending this many more bytes.
ROW_OVERHEAD_BYTES = 200

_IS_DRAFT = runs.c.state == "draft"
# The lock on a run's row serialises its writers, so the ids of its items become visible in order.
LOCK_RUN = (
    select(runs.c.run, runs.c.crawl, runs.c.emptied_through, runs.c.publication, runs.c.ending)
    .where(runs.c.id == bindparam("id"), IS_VISIBLE | _IS_DRAFT)
    .with_for_update()
)
_WAKE_LIVE_DELIVERIES = wake_deliveries(deliveries.c.crawl == bindparam("of_crawl"), deliveries.c.is_live)


class Store:
    """Thread-safe. Every method raises StoreError when the database fails, and is then safe to retry."""

    def __init__(self, database: Database, id: str) -> None:
        self.database = database
        # This random id tells the store apart from another at the same path on another machine.
        self.id = id
        self.url = database.url
        self.display_url = database.display_url

    @classmethod
    def open(cls, url: str, *, create: bool) -> Self:
        """Open a path, sqlite:///absolute/path or a PostgreSQL URL. With `create`, make a missing store."""
        database = database_at(url)
        try:
            return cls(database, schema.ensure_current(database, create))
        except BaseException:
            database.engine.dispose()
            raise

    def close(self) -> None:
        self.database.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check_project(self, project: str, *, claim: bool) -> None:
        """Refuse a store that belongs to another project. With `claim`, take one that has no owner yet.

        The store knows crawls by name alone, so two projects would read and delete each other's runs.
        """
        if claim:
            unowned = identity.update().where(identity.c.project.is_(None))
            self.database.execute(unowned.values(project=project))
        [(owner,)] = self.database.rows(select(identity.c.project))
        if owner not in (None, project):
            whose = f"--project {owner}" if owner else "crawls without a --project"
            raise StoreError(
                f"the result store {self.display_url} belongs to {whose}; "
                "each project needs a --store of its own"
            )

    def begin_run(self, crawl: str, number: int, run_id: str, item_key: Sequence[str] = ()) -> None:
        """Do nothing if the run has already begun, even if it has been deleted since."""
        self._insert_run(crawl, number, run_id, "open", item_key)

    def begin_draft(self, crawl: str, run_id: str, item_key: Sequence[str] = ()) -> None:
        """Begin a draft: a run that readers see only once it is whole. It replaces any earlier one."""
        self._delete(_IS_DRAFT & (runs.c.crawl == storable(crawl)))
        self._insert_run(crawl, 0, run_id, "draft", item_key)

    def begin_hidden_run(self, name: str, run_id: str) -> None:
        """Begin a draft that is never revealed, unless it has begun. No crawl may have this `name`."""
        self._insert_run(name, 0, run_id, "draft", ())

    def _insert_run(self, crawl: str, number: int, run_id: str, state: str, item_key: Sequence[str]) -> None:
        row = {"id": run_id, "crawl": storable(crawl), "number": number, "started_at": time.time()}
        row["item_key"] = json.dumps(item_key) if item_key else None
        self.database.execute(self.database.insert_or_ignore(runs).values(**row, state=state))

    def reveal_draft(self, run_id: str, number: int) -> bool:
        """Turn a draft into a complete run. Return False if the draft was deleted."""
        update = runs.update().where(runs.c.id == run_id, _IS_DRAFT).values(number=number, state="complete")
        return self.database.execute(update) == 1

    def delete_draft(self, run_id: str) -> None:
        """Do nothing if the draft has been revealed."""
        self._delete(_IS_DRAFT & (runs.c.id == run_id))

    def runs(self, crawl: str | None = None) -> list[StoredRun]:
        """Return the runs sorted by crawl, and then from the oldest to the newest."""
        columns = (column for column in runs.c if column.name not in ("setup", "health", "change_totals"))
        query = select(*columns).where(IS_VISIBLE).order_by(runs.c.crawl, runs.c.number, runs.c.run)
        if crawl is not None:
            query = query.where(runs.c.crawl == storable(crawl))
        return [
            StoredRun(
                row.crawl,
                row.number,
                row.id,
                row.started_at,
                row.state == "complete",
                row.publication,
                row.content,
                Ending(**json.loads(row.ending)) if row.ending else None,
                row.due_at,
            )
            for row in self.database.rows(query)
        ]

    def mark_complete(self, run_id: str, complete: bool) -> None:
        state = "complete" if complete else "open"
        self.database.execute(runs.update().where(runs.c.id == run_id, IS_VISIBLE).values(state=state))

    def note_content(self, run_id: str, content: str | None) -> None:
        self.database.execute(runs.update().where(runs.c.id == run_id).values(content=content))

    def write(self, run_id: str, commits: Iterable[Commit], rules: IdentityRules = LATEST_IDENTITY) -> bool:
        """Store the commits in one transaction. If the run was deleted or never begun, return False."""
        batch = list(commits)
        with self.database.writing(sum(map(estimated_bytes, batch))) as connection:
            if not (row := connection.execute(LOCK_RUN, {"id": run_id}).first()):
                return False
            run, crawl, emptied_through, publication, ending = row
            if emptied_through is not None:
                batch = [commit for commit in batch if commit.sequence > emptied_through]
            if write_batch(
                self.database, connection, run, batch, rules, was_emptied=emptied_through is not None
            ):
                connection.execute(_WAKE_LIVE_DELIVERIES, {"of_crawl": crawl})
                if ending:
                    connection.execute(runs.update().where(runs.c.run == run).values(ending=None))
            if publication:
                supersede_kept(connection, run, batch)
        return True

    def count_outcomes(self, run_id: str) -> Counter[str]:
        run = select(runs.c.run).where(runs.c.id == run_id, IS_VISIBLE).scalar_subquery()
        query = (
            select(pages.c.outcome, func.count().label("records"))
            .where(pages.c.run == run)
            .group_by(pages.c.outcome)
        )
        return Counter({row.outcome: row.records for row in self.database.rows(query)})

    def duplicate_items(self, run_id: str) -> int:
        """How many items were left out of a run, or of a draft, because another has their --item-key."""
        rows = self.database.rows(select(runs.c.duplicate_items).where(runs.c.id == run_id))
        return rows[0][0] if rows else 0

    def delete_run(self, run_id: str) -> None:
        """Hide the run at once, and delete its rows in batches, so that other crawls can write meanwhile."""
        crawl = select(runs.c.crawl).where(runs.c.id == run_id).scalar_subquery()
        # The crawl's drafts are deleted too, since nothing else would find one that was abandoned.
        self._delete(((runs.c.id == run_id) & IS_VISIBLE) | ((runs.c.crawl == crawl) & _IS_DRAFT))

    def _delete(self, condition: ColumnElement[bool]) -> None:
        self.database.execute(runs.update().where(condition).values(state="deleting"))
        # This also finishes any deletion that was interrupted.
        for (run,) in self.database.rows(select(runs.c.run).where(runs.c.state == "deleting")):
            for key in RUN_ROW_KEYS:
                for _ in delete_rows(self.database, run, key):
                    _let_others_write()
            for table in REFERENCE_TABLES:
                while self._delete_content(run, table):
                    _let_others_write()
            emptied = {
                "state": "deleted",
                "setup": None,
                "health": None,
                "held_outputs": None,
                "ending": None,
            }
            self.database.execute(runs.update().where(runs.c.run == run).values(emptied))

    def _delete_content(self, run: int, table: Table) -> bool:
        """Delete one batch of a run's references, and the files or bodies that no other run refers to."""
        references = REFERENCE_TABLES[table]
        of_run = references.c.run == run
        with self.database.writing() as connection:
            advisory_lock(connection, "files")
            names = connection.scalars(
                select(references.c.name).where(of_run).limit(FILES_PER_TRANSACTION)
            ).all()
            connection.execute(references.delete().where(of_run, references.c.name.in_(names)))
            in_use = exists().where(references.c.name == table.c.name)
            connection.execute(table.delete().where(table.c.name.in_(names), ~in_use))
        return len(names) == FILES_PER_TRANSACTION


def database_at(url: str) -> Database:
    match = re.match(r"([A-Za-z][\w+.-]*)://", url)
    scheme = match[1].lower() if match else None
    if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        require_extra("postgres", "psycopg", "A PostgreSQL result store")
        # Imported here, because psycopg is an optional extra.
        from crawler.store.postgres import Postgres

        return Postgres(url.partition("://")[2])
    # A mistyped URL must not become a file that is named after a password.
    if url and (scheme == "sqlite" or not (scheme or re.search(r"^postgres\w*:|\bpassword=", url))):
        return SQLite(url.partition("://")[2] if scheme else url)
    given = f'a "{scheme}://" URL' if scheme else "what was given"
    raise UsageError(
        f"the result store cannot be {given}; give the path of a SQLite file, "
        "or a URL like postgresql://USER:PASSWORD@HOST/DATABASE"
    )


def estimated_bytes(commit: Commit) -> int:
    """Estimate the cost of writing a commit, in bytes."""
    rows = 1 + len(commit.items) + len(commit.refusals)
    blobs = [*commit.files.values(), *(commit.capture.blobs.values() if commit.capture else ())]
    return (
        ROW_OVERHEAD_BYTES * rows
        + sum(map(len, [*commit.items, *commit.attachments.values()]))
        + sum(map(len, blobs))
    )


def _let_others_write() -> None:
    # SQLite keeps no queue of writers: one that is waiting gets in only if it finds the file free.
    time.sleep(0.01)
