"""Deleting a run's rows in batches, each in a transaction of its own."""

import time
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Integer, func, literal_column, select

from crawler.store.database import Database

FIRST_BATCH_ROWS = 2000
# In SQLite, batches grow until one takes about this long. Other writers wait for several times that.
_BATCH_SECONDS = 0.5
_LARGEST_BATCH_ROWS = 128_000


def delete_rows(database: Database, run: int, key: Column[Any]) -> Iterator[None]:
    """Delete the run's rows from the table of `key`, and yield between two batches."""
    is_sqlite = database.engine.dialect.name == "sqlite"
    return _in_stored_order(database, run, key) if is_sqlite else _in_key_order(database, run, key)


def _in_key_order(database: Database, run: int, key: Column[Any]) -> Iterator[None]:
    of_run = key.table.c.run == run
    while True:
        with database.writing() as connection:
            end = connection.scalar(select(key).where(of_run).order_by(key).offset(FIRST_BATCH_ROWS).limit(1))
            connection.execute(key.table.delete().where(of_run, *([] if end is None else [key < end])))
        if end is None:
            return
        yield


def _in_stored_order(database: Database, run: int, key: Column[Any]) -> Iterator[None]:
    """Most keys are hashes. In their order, SQLite would rewrite a whole page of the file for each row."""
    table, rowid = key.table, literal_column("rowid", Integer)
    ends = select(func.min(rowid).label("first"), func.max(rowid).label("last"))
    [bounds] = database.rows(ends.where(table.c.run == run))
    start, size = bounds.first, FIRST_BATCH_ROWS
    while start is not None and start <= bounds.last:
        started_at = time.monotonic()
        # Adding 0 keeps SQLite from using the index of the run in place of the range.
        database.execute(table.delete().where(rowid.between(start, start + size - 1), table.c.run + 0 == run))
        start += size
        is_quick = time.monotonic() - started_at < _BATCH_SECONDS / 2
        size = min(2 * size, _LARGEST_BATCH_ROWS) if is_quick else max(size * 3 // 4, FIRST_BATCH_ROWS)
        yield
