"""The lease that lets one process at a time do a job, which is a row of a table with a job's columns.

It is in the store and not in Redis, so that it changes in one transaction with the job's progress, and so
that a notice can still be sent while Redis is down.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Row, Table, func, select

from crawler.model.delivery import Failure
from crawler.model.record import StoreError
from crawler.store.store import Store
from crawler.store.text import storable

LEASE_SECONDS = 10
# The values of a job that is not failing.
NOT_FAILING = {"problem": None, "failing_since": None, "failures": 0, "retry_at": 0}


class LeaseLost(Exception):
    """Another process has taken the job over, or a command has changed or removed it."""


class Lease:
    def __init__(self, store: Store, key: Column[Any], value: object) -> None:
        self._database, self._table = store.database, key.table
        self._holder, self._is_job = os.urandom(8).hex(), key == value
        self._is_held = self._is_job & (self._table.c.holder == self._holder)

    def take(self) -> bool:
        now = self._database.now()
        free = self._table.update().where(self._is_job, is_free(self._table, now))
        return self._database.execute(free.values(holder=self._holder, leased_until=now + LEASE_SECONDS)) == 1

    def renew_until(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(LEASE_SECONDS / 4):
            with suppress(StoreError):
                until = self._database.now() + LEASE_SECONDS
                self._database.execute(self._table.update().where(self._is_held).values(leased_until=until))

    def check(self) -> None:
        if not self._database.rows(select(self._table.c.holder).where(self._is_held)):
            raise LeaseLost

    @contextmanager
    def updating(self, **values: Any) -> Iterator[Connection]:
        """A transaction that sets these columns of the job, and commits only if the lease still holds."""
        with self._database.writing() as connection:
            if not connection.execute(self._table.update().where(self._is_held).values(values)).rowcount:
                raise LeaseLost
            yield connection

    def update(self, **values: Any) -> None:
        with self.updating(**values):
            pass

    def note_failure(self, problem: str, pause: float) -> None:
        """No process tries the job again for `pause` seconds."""
        now, columns = self._database.now(), self._table.c
        self.update(
            problem=storable(problem),
            failing_since=func.coalesce(columns.failing_since, now),
            failures=columns.failures + 1,
            retry_at=now + pause,
        )


@contextmanager
def leased(store: Store, key: Column[Any], value: object) -> Iterator[Lease | None]:
    """Gives None if the job is not free. Losing the lease ends the `with` block quietly."""
    lease, has_ended = Lease(store, key, value), threading.Event()
    if not lease.take():
        yield None
        return
    threading.Thread(target=lease.renew_until, args=[has_ended], daemon=True).start()
    try:
        with suppress(LeaseLost):
            yield lease
    finally:
        has_ended.set()
        with suppress(LeaseLost, StoreError):
            lease.update(holder=None, leased_until=0)


def is_free(table: Table, now: float) -> ColumnElement[bool]:
    return (table.c.leased_until <= now) & (table.c.retry_at <= now)


def failure_of(row: Row[Any]) -> Failure | None:
    return Failure(row.problem, row.failing_since, row.failures, row.retry_at) if row.problem else None
