"""Connections and transactions, alike for SQLite and PostgreSQL."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Protocol

from sqlalchemy import ColumnElement, Connection, Engine, Insert, Table
from sqlalchemy.exc import SQLAlchemyError

from crawler.errors import UsageError, require_extra
from crawler.model.record import StoreError


class Backend(Protocol):
    """What differs between the two databases."""

    engine: Engine
    # For other processes, and for people.
    url: str
    shown: str

    def prepare(self, create: bool) -> None:
        """Refuse a database that cannot hold a store. With `create`, make what the tables need."""

    def begin_reading(self, connection: Connection) -> None:
        """Start a transaction that sees one moment, and holds up no writer."""

    def begin_writing(self, connection: Connection, size: int) -> None:
        """Start a transaction that will send about `size` bytes."""

    def lock(self, connection: Connection, name: str, *, shared: bool = False) -> None:
        """Hold a named lock until the writing transaction ends."""

    def insert_new(self, table: Table) -> Insert:
        """An INSERT that passes over rows that are already there."""

    def column_of(self, numbers: list[int]) -> ColumnElement[int]:
        """The column of a table with a row for each number."""

    def explain(self, error: BaseException) -> str:
        """The reason for a driver's error and the way out, on one line."""


class Database:
    """Hands out transactions, and turns every failure inside them into a StoreError."""

    def __init__(self, url: str) -> None:
        self.backend = _backend(url)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.failing_to("read"), self.backend.engine.connect() as connection:
            self.backend.begin_reading(connection)
            yield connection

    @contextmanager
    def writing(self, size: int = 0) -> Iterator[Connection]:
        with self.failing_to("write to"), self.backend.engine.begin() as connection:
            self.backend.begin_writing(connection, size)
            yield connection

    def failing_to(self, verb: str) -> AbstractContextManager[None]:
        return _as_store_error(self.backend, verb)


@contextmanager
def _as_store_error(backend: Backend, verb: str) -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, backend.engine.dialect.loaded_dbapi.Error) as error:
        reason = backend.explain(getattr(error, "orig", None) or error)
        # Not chained: a driver's error can quote rows, and a failed request may hold a secret.
        raise StoreError(f"cannot {verb} the result store {backend.shown}: {reason}") from None


def _backend(url: str) -> Backend:
    match = re.match(r"([A-Za-z][\w+.-]*)://", url)
    scheme = match[1].lower() if match else None
    if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        require_extra("postgres", "psycopg", "A PostgreSQL result store")
        from crawler.store.postgres import Postgres

        return Postgres(url.partition("://")[2])
    # A mistyped URL must not become a file that is named after a password.
    if url and (scheme == "sqlite" or not (scheme or re.search(r"^postgres\w*:|\bpassword=", url))):
        from crawler.store.sqlite import SQLite

        return SQLite(url.partition("://")[2] if scheme else url)
    given = f'a "{scheme}://" URL' if scheme else "what was given"
    raise UsageError(
        f"the result store cannot be {given}; give the path of a SQLite file, "
        "or a URL like postgresql://USER:PASSWORD@HOST/DATABASE"
    )
