"""Connections and transactions, with one interface for SQLite and PostgreSQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from sqlalchemy import ColumnElement, Connection, Engine, Insert, Table
from sqlalchemy.exc import SQLAlchemyError

from crawler.errors import UsageError, require_extra
from crawler.model.record import StoreError
from crawler.store.sqlite import SQLite


class Backend(Protocol):
    """What differs between the two databases."""

    engine: Engine
    # The address that other processes open. It may hold a password.
    url: str
    # The address for messages, without any password.
    display_url: str

    def prepare(self, create: bool) -> None:
        """Refuse a database that cannot hold a store. With `create`, make a missing SQLite file."""

    def begin_reading(self, connection: Connection) -> None:
        """Start a transaction that reads from a snapshot, and blocks no writer."""

    def begin_writing(self, connection: Connection, size: int) -> None:
        """Start a transaction, with timeouts long enough to send about `size` bytes."""

    def lock(self, connection: Connection, name: str, *, shared: bool = False) -> None:
        """Take an advisory lock, and hold it until the writing transaction ends."""

    def insert_or_ignore(self, table: Table) -> Insert:
        """Return an INSERT that skips rows whose key already exists."""

    def values_column(self, numbers: list[int]) -> ColumnElement[int]:
        """Return the only column of a derived table that has a row for each number."""

    def explain(self, error: BaseException) -> str:
        """Return the cause of a driver's error and how to fix it, on one line."""


class Database:
    """Hands out transactions, and turns every failure inside them into a StoreError."""

    def __init__(self, url: str) -> None:
        self.backend = _backend_for(url)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.translating_errors("read"), self.backend.engine.connect() as connection:
            self.backend.begin_reading(connection)
            yield connection

    @contextmanager
    def writing(self, size: int = 0) -> Iterator[Connection]:
        with self.translating_errors("write to"), self.backend.engine.begin() as connection:
            self.backend.begin_writing(connection, size)
            yield connection

    @contextmanager
    def translating_errors(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, self.backend.engine.dialect.loaded_dbapi.Error) as error:
            reason = self.backend.explain(getattr(error, "orig", None) or error)
            # The driver's error is not chained, because it can quote a failed request, and so a secret.
            raise StoreError(f"cannot {verb} the result store {self.backend.display_url}: {reason}") from None


def _backend_for(url: str) -> Backend:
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
