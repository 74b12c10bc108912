"""Publishing a run, which makes it the crawl's current data, and taking that back."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Table, exists, func, literal, select

from crawler.model.health import Health
from crawler.model.record import Ending, Publication
from crawler.reasons import Reason
from crawler.store.database import advisory_lock
from crawler.store.jobs import deliveries
from crawler.store.keeping import Kept, find_kept
from crawler.store.page_nodes import GONE_STATUSES, PREVENTED
from crawler.store.queries import run_key
from crawler.store.snapshots import KEPT_ITEM_FIELDS, snapshot
from crawler.store.store import LOCK_RUN, Store
from crawler.store.tables import IS_VISIBLE, kept_items, kept_pages, pages, run_files, runs

# Items can be large, so only this many rows are in memory at once.
_BATCH_ROWS = 100


def publish(
    store: Store, run_id: str, publication: Publication, previous_id: str | None, *, keeps_unreached: bool
) -> None:
    """The run and what it keeps of the previous one appear in one transaction. This is safe to repeat."""
    with ExitStack() as stack:
        kept = None
        if previous_id and _has_gaps(store, run_id):
            with snapshot(store, previous_id) as old, snapshot(store, run_id) as new:
                kept = stack.enter_context(find_kept(old, new, keeps_unreached=keeps_unreached))
        with store.database.writing() as connection:
            if not (row := connection.execute(LOCK_RUN, {"id": run_id}).first()):
                return
            # Another process may have judged the run again meanwhile, with other checks.
            health = connection.scalar(select(runs.c.health).where(runs.c.run == row.run))
            if publication == "healthy" and health and not Health.from_json(health).is_healthy:
                return
            # If the previous run has been pruned since this one was first published, what it kept must stay.
            if previous_id:
                _delete_kept(connection, row.run)
            if kept and previous_id:
                _insert_kept(store, connection, row.run, kept, previous_id)
            connection.execute(runs.update().where(runs.c.run == row.run).values(publication=publication))


def withdraw(store: Store, run_id: str) -> None:
    with store.database.writing() as connection:
        if (row := connection.execute(LOCK_RUN, {"id": run_id}).first()) and row.publication:
            withdraw_within(connection, row.run)


def withdraw_within(connection: Connection, run: int) -> None:
    """`run` is the number by which the store's tables refer to the run."""
    connection.execute(runs.update().where(runs.c.run == run).values(publication=None))
    _delete_kept(connection, run)


def note_ending(store: Store, run_id: str, ending: Ending) -> None:
    """Call this once the run is published or held back. The crawl's deliveries then take it up."""
    with store.database.writing() as connection:
        if row := connection.execute(LOCK_RUN, {"id": run_id}).first():
            update = runs.update().where(runs.c.run == row.run)
            connection.execute(update.values(ending=json.dumps(asdict(ending)), change_totals=None))
            deliveries.wake(connection, row.crawl)


def _has_gaps(store: Store, run_id: str) -> bool:
    """Whether there is any page that the run wanted and has not read."""
    has_failed = (pages.c.outcome == "failed") & func.coalesce(pages.c.status, 0).not_in(GONE_STATUSES)
    is_unread = has_failed | pages.c.reason.in_(
        [reason.value for reason in (Reason.CUT_SHORT, Reason.NOT_ARCHIVED, *PREVENTED)]
    )
    has_gap = (runs.c.state != "complete") | exists().where(pages.c.run == run_key(run_id), is_unread)
    return bool(store.database.rows(select(runs.c.run).where(runs.c.id == run_id, has_gap)))


def _delete_kept(connection: Connection, run: int) -> None:
    for table in (kept_items, kept_pages):
        connection.execute(table.delete().where(table.c.run == run))


def _insert_kept(store: Store, connection: Connection, run: int, kept: Kept, previous_id: str) -> None:
    def insert(table: Table, rows: Iterable[dict[str, Any]]) -> None:
        remaining = ({"run": run} | row for row in rows)
        while batch := list(islice(remaining, _BATCH_ROWS)):
            store.database.insert_many(connection, table, batch)

    insert(kept_pages, (page._asdict() for page in kept.pages()))
    insert(kept_items, (dict(zip(KEPT_ITEM_FIELDS, item, strict=False)) for item in kept.items()))
    # The lock stops the deletion of the previous run from removing a file that this one is about to refer to.
    advisory_lock(connection, "files", shared=True)
    names = kept.file_names()
    while batch := list(islice(names, _BATCH_ROWS)):
        is_wanted = (run_files.c.run == run_key(previous_id)) & run_files.c.name.in_(batch)
        references = select(literal(run), run_files.c.name).where(is_wanted)
        connection.execute(
            store.database.insert_or_ignore(run_files).from_select(["run", "name"], references)
        )


def count_kept(store: Store, run_id: str) -> tuple[int, int | None]:
    """How many items a run has kept, and the number of the run that the oldest is from."""
    query = select(func.count(), func.min(kept_items.c.kept_from)).where(kept_items.c.run == run_key(run_id))
    with store.database.reading() as connection:
        count, oldest = connection.execute(query).one()
    return count, oldest


def save_outputs(store: Store, run_id: str, outputs: dict[str, Any]) -> None:
    """Note what `accept` must write for a run that was held back."""
    update = runs.update().where(runs.c.id == run_id, IS_VISIBLE)
    store.database.execute(update.values(held_outputs=json.dumps(outputs) if outputs else None))


def saved_outputs(store: Store, run_id: str) -> dict[str, Any]:
    rows = store.database.rows(select(runs.c.held_outputs).where(runs.c.id == run_id))
    return dict(json.loads(rows[0].held_outputs or "{}")) if rows else {}
