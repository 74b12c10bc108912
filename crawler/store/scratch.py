"""A temporary SQLite file, in which runs are compared so that memory does not grow with them."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from crawler.model.record import StoreError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    try:
        # With no name, SQLite makes a private file that vanishes with the process.
        with closing(sqlite3.connect("")) as database:
            database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000")
            yield database
    except sqlite3.OperationalError as error:
        raise StoreError(
            f"cannot compare runs in a temporary file: {error}; free some space, or set TMPDIR"
        ) from None
