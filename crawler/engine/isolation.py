"""Telling the page that kills a worker from the pages that die beside it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A thread that hangs for good must not keep the others out for good.
_LONGEST_WAIT_SECONDS = 120


class CrashIsolation:
    """Lets pages run side by side, except a suspect, which has the process to itself."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._inside = 0
        self._suspects = 0

    @property
    def is_empty(self) -> bool:
        return not self._inside

    @contextmanager
    def entered(self, *, alone: bool) -> Iterator[None]:
        with self._changed:
            self._suspects += alone
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: not (self._inside if alone else self._suspects), _LONGEST_WAIT_SECONDS
                )
                self._inside += 1
            try:
                yield
            finally:
                with self._changed:
                    self._inside -= 1
        finally:
            with self._changed:
                self._suspects -= alone
                self._changed.notify_all()


class ParseTimer:
    """The parses under way and their deadlines, for another thread to look at."""

    def __init__(self) -> None:
        self._deadlines: dict[object, tuple[float, str]] = {}

    @contextmanager
    def watching(self, url: str, seconds: float) -> Iterator[None]:
        key = object()
        self._deadlines[key] = time.monotonic() + seconds, url
        try:
            yield
        finally:
            del self._deadlines[key]

    def overdue(self) -> str | None:
        """The URL of the page that is longest past its deadline, if any is."""
        deadline, url = min(self._deadlines.copy().values(), default=(float("inf"), ""))
        return url if deadline < time.monotonic() else None
