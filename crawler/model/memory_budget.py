"""Limits on the memory that a worker's pages hold together. Outside a worker, these do nothing."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

# A body, or a page's items, smaller than this is not counted against a budget.
LARGE_BYTES = 1_000_000


class MemoryBudget:
    """A page waits until less than the limit is in use. It may then hold any amount, even past the limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._used = 0
        self._changed = threading.Condition()

    def wait_for_room(self) -> None:
        # A page that already holds some must go on, or it could wait for itself.
        if self._used >= self._limit and (page := _current.get()) and self not in page.held:
            with waiting_for_worker(), self._changed:
                self._changed.wait_for(lambda: self._used < self._limit)

    def hold(self, size: int) -> None:
        """Count these bytes until the current page ends."""
        if page := _current.get():
            page.held[self] = page.held.get(self, 0) + size
            self.add(size)

    def add(self, size: int) -> None:
        with self._changed:
            self._used += size
            if size < 0:
                self._changed.notify_all()


class PageMemory:
    """What one page holds of each budget. Use this in a `with` around all the work on the page."""

    def __init__(self) -> None:
        self.held: dict[MemoryBudget, int] = {}
        self.is_waiting = False

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        for budget, size in self.held.items():
            budget.add(-size)


_current: ContextVar[PageMemory | None] = ContextVar("page_memory", default=None)


@contextmanager
def waiting_for_worker() -> Iterator[None]:
    """Mark a wait that is no fault of the current page, so that it does not count as hanging."""
    page = _current.get() or PageMemory()
    page.is_waiting = True
    try:
        yield
    finally:
        page.is_waiting = False
