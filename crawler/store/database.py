"""Connections and transactions. The subclasses have what differs between SQLite and PostgreSQL."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from zlib import crc32

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Engine,
    Executable,
    Insert,
    Row,
    Table,
    func,
    literal,
    select,
)
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import TypeEngine

from crawler.model.record import StoreError

_BATCH_ROWS, _BATCH_BYTES = 100, 4_000_000


class Database(ABC):
    """Hands out transactions, and turns every failure inside them into a StoreError."""

    engine: Engine
    # `url` is for other processes to open, and may hold a password. `display_url` is for messages.
    url: str
    display_url: str
    # What messages call it, and the flag that names it.
    noun, flag = "the result store", "--store"

    def was_replaced(self) -> bool:
        """Whether the open connections lead to a file that has since been deleted or moved."""
        return False

    def now(self) -> float:
        """The seconds since the epoch, by one clock for all machines that can open the database."""
        return time.time()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.translating_errors("read"), self.engine.connect() as connection:
            self._begin_reading(connection)
            yield connection

    @contextmanager
    def writing(self, size: int = 0) -> Iterator[Connection]:
        with self.translating_errors("write to"), self.engine.begin() as connection:
            self._begin_writing(connection, size)
            yield connection

    def rows(self, query: Executable) -> Sequence[Row[Any]]:
        with self.reading() as connection:
            return connection.execute(query).all()

    def stream(self, query: Executable) -> Iterator[Row[Any]]:
        with self.reading() as connection:
            yield from stream_rows(connection, query)

    def execute(self, statement: Executable) -> int:
        """Write in a transaction of its own, and return the number of rows affected."""
        with self.writing() as connection:
            return connection.execute(statement).rowcount

    @contextmanager
    def translating_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error) as error:
            reason = self._explain(getattr(error, "orig", None) or error).replace("--store", self.flag)
            # The driver's error is not chained, because it can quote a failed request, and so a secret.
            raise StoreError(f"cannot {verb} {self.noun} {self.display_url}: {reason}") from None

    @abstractmethod
    def prepare(self, create: bool) -> None:
        """Refuse a database that cannot hold a store. With `create`, make a missing SQLite file."""

    @abstractmethod
    def insert_or_ignore(self, table: Table) -> Insert:
        """Return an INSERT that skips rows whose key already exists."""

    @abstractmethod
    def insert_many(self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]) -> None:
        """Insert rows that have the same keys, in order. SQLAlchemy would spend several times as much."""

    def insert_many_or_ignore(
        self, connection: Connection, table: Table, rows: Sequence[dict[str, Any]]
    ) -> None:
        """The same, but a row whose key is taken is left out."""
        connection.execute(self.insert_or_ignore(table), rows)

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None:
        """Start a transaction that reads from a snapshot, and blocks no writer."""

    @abstractmethod
    def _begin_writing(self, connection: Connection, size: int) -> None:
        """Start a transaction, with timeouts long enough to send about `size` bytes."""

    @abstractmethod
    def _explain(self, error: BaseException) -> str:
        """Return the cause of a driver's error and how to fix it, on one line."""


def stream_rows(connection: Connection, query: Executable) -> Generator[Row[Any], None, None]:
    """One item can take megabytes, so the size of each batch follows from the longest row of the last."""
    with connection.execute(query, execution_options={"stream_results": True}) as result:
        count = 1
        while rows := result.fetchmany(count):
            longest = max(
                (len(one) for row in rows for one in row if isinstance(one, str | bytes)), default=0
            )
            count = min(2 * count, _BATCH_ROWS, 1 + _BATCH_BYTES // (1 + longest))
            yield from rows


def each_of(
    connection: Connection, values: Sequence[object], kind: type[TypeEngine[Any]]
) -> ColumnElement[Any]:
    """A column with a row for each value. A subquery that refers to it forces one look-up for each.

    With "IN (...)" and stale statistics, PostgreSQL would read the whole run instead.
    """
    if connection.dialect.name == "postgresql":
        return func.unnest(literal(values, ARRAY(kind))).table_valued("value").render_derived().c.value
    return func.json_each(json.dumps(values)).table_valued("value").c.value


def advisory_lock(connection: Connection, name: str, *, shared: bool = False) -> None:
    """Hold a lock until the writing transaction ends. In SQLite, a writer already has the whole file."""
    if connection.dialect.name == "postgresql":
        acquire = func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock
        connection.execute(select(acquire(crc32(f"crawlery {name}".encode()))))
