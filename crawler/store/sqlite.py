"""A result store in a SQLite file."""

import os
import shutil
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Insert, QueuePool, Table, create_engine, event
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.pool import ConnectionPoolEntry

from crawler.model.record import StoreError
from crawler.store.database import Database

LOCK_TIMEOUT_SECONDS = 4.0
_SHARED_MEMORY_BYTES = 32_768

_ADVICE = {
    sqlite3.SQLITE_BUSY: "end the open transaction of the program that is writing to it",
    sqlite3.SQLITE_FULL: "free some space on its disk",
    sqlite3.SQLITE_IOERR: "check that its disk is sound and has space",
    sqlite3.SQLITE_READONLY: "check the permissions of the file and its folder",
    sqlite3.SQLITE_CANTOPEN: "check that it is a file, and the permissions of the file and its folder",
    sqlite3.SQLITE_NOTADB: "give another path to --store",
    sqlite3.SQLITE_CORRUPT: "restore it from a backup, or give another path to --store",
}


class _ExclusiveConnection(sqlite3.Connection):
    """A connection that must not wait in the pool, since it keeps the whole file locked."""


def _close_if_exclusive(connection: object, entry: ConnectionPoolEntry) -> None:
    if isinstance(connection, _ExclusiveConnection):
        entry.invalidate()


class SQLite(Database):
    def __init__(self, path: str) -> None:
        self._path = Path(os.path.realpath(os.path.expanduser(path)))
        self.url = f"sqlite://{self._path}"
        self.display_url = str(self._path)
        self.engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )
        self._opened_file: os.stat_result | None = None
        event.listen(self.engine, "checkin", _close_if_exclusive)

    def _connect(self) -> sqlite3.Connection:
        # Even a reader needs a file of shared memory beside the store. Where the disk has no room for that,
        # "unix-excl" keeps it in this process, and locks other processes out for as long as it is in use.
        is_exclusive = self._lacks_room_for_shared_memory()
        # With mode=rw, a missing file is not created. With isolation_level=None, the driver leaves BEGIN
        # to this class; its own transactions would not cover reads or changes to the schema.
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw{'&vfs=unix-excl' * is_exclusive}",
            factory=_ExclusiveConnection if is_exclusive else sqlite3.Connection,
            uri=True,
            timeout=LOCK_TIMEOUT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        # Redis forgets what has been written here, so a commit must survive a power cut.
        connection.execute("PRAGMA synchronous = FULL")
        # On macOS, a plain fsync leaves the data in the disk's own cache. Other systems ignore this.
        connection.execute("PRAGMA fullfsync = ON")
        # The write-ahead log grows during a long export, and this shrinks it afterwards.
        connection.execute("PRAGMA journal_size_limit = 64000000")
        # A batch touches index pages all over the file. A negative size is in kilobytes.
        connection.execute("PRAGMA cache_size = -16000")
        return connection

    def _lacks_room_for_shared_memory(self) -> bool:
        with suppress(OSError):
            if Path(f"{self._path}-shm").stat().st_size >= _SHARED_MEMORY_BYTES:
                return False
        return self._path.exists() and shutil.disk_usage(self._path).free < 2 * _SHARED_MEMORY_BYTES

    def prepare(self, create: bool) -> None:
        if create:
            self._make_file()
            self._use_write_ahead_log()
        elif not os.path.exists(self._path):
            raise StoreError(f"there is no result store at {self.display_url}; check --store and --state")
        self._opened_file = self._path.stat()

    def was_replaced(self) -> bool:
        try:
            return self._opened_file is not None and not os.path.samestat(
                self._opened_file, self._path.stat()
            )
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def _make_file(self) -> None:
        try:
            with suppress(FileExistsError):
                self._path.parent.mkdir(mode=0o700, parents=True)
            # Only the owner may read it, since failed requests may hold secrets. Its journals get this mode.
            with suppress(FileExistsError):
                self._path.touch(mode=0o600, exist_ok=False)
        except OSError as error:
            raise StoreError(
                f"cannot create the result store {self.display_url}: {error.strerror}; "
                "give another path to --store"
            ) from None

    def _use_write_ahead_log(self) -> None:
        # When two processes switch at once, SQLite refuses one of them without waiting.
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while True:
            try:
                with closing(self._connect()) as connection:
                    connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if _primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: Connection, size: int) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def insert_or_ignore(self, table: Table) -> Insert:
        return insert(table).on_conflict_do_nothing()

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        _execute_many(connection, _insert_statement(table, rows[0]), rows)

    def insert_many_or_ignore(
        self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]
    ) -> None:
        _execute_many(connection, f"{_insert_statement(table, rows[0])} ON CONFLICT DO NOTHING", rows)

    def _explain(self, error: BaseException) -> str:
        advice = _ADVICE.get(_primary_code(error))
        return f"{error}; {advice}" if advice else str(error)


def _insert_statement(table: Table, row: dict[str, Any]) -> str:
    return f"INSERT INTO {table.name} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"


def _execute_many(connection: Connection, statement: str, rows: Sequence[dict[str, Any]]) -> None:
    connection.exec_driver_sql(statement, list(map(itemgetter(*rows[0]), rows)))


def _primary_code(error: BaseException) -> int:
    """The low byte of SQLite's extended error code is the kind of error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
