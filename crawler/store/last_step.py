"""Replacing a run's items with those that its spider's last step gave."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy import func, select

from crawler.model.item import as_item
from crawler.model.record import Record
from crawler.store.item_keys import NewItem, without_duplicates
from crawler.store.queries import run_key
from crawler.store.store import LOCK_RUN, ROWS_PER_TRANSACTION, Store
from crawler.store.tables import duplicate_items, item_keys, items, pages, runs
from crawler.store.writing import item_row


def unfinished_through(store: Store, run_id: str) -> int | None:
    """The sequence number of the run's newest commit, unless the last step has already seen that one."""
    newest = select(func.max(pages.c.sequence)).where(pages.c.run == run_key(run_id)).scalar_subquery()
    rows = store.database.rows(
        select(newest.label("newest"), runs.c.finished_through).where(runs.c.id == run_id)
    )
    return next((row.newest for row in rows if row.newest != row.finished_through), None)


def replace_items(
    store: Store, run_id: str, new_items: Iterable[tuple[int, str]], through: int, size: int
) -> None:
    """This is one transaction. Each item comes after its request's id, and `size` is their bytes in all."""
    remaining = iter(new_items)
    with store.database.writing(size) as connection:
        if (run := connection.scalar(LOCK_RUN, {"id": run_id})) is None:
            return
        for table in (items, item_keys, duplicate_items):
            connection.execute(table.delete().where(table.c.run == run))
        connection.execute(
            runs.update().where(runs.c.run == run).values(finished_through=through, duplicate_items=0)
        )
        while batch := list(islice(remaining, ROWS_PER_TRANSACTION)):
            rows = []
            for id, item in batch:
                page = connection.execute(
                    select(pages.c.sequence, pages.c.parser).where(pages.c.run == run, pages.c.id == id)
                ).one()
                record = Record(id, "", "done", parser=page.parser)
                rows.append(NewItem(item_row(run, page.sequence, record, as_item(item)), False))
            if kept := without_duplicates(connection, run, rows, []):
                store.database.insert_many(connection, items, kept)
