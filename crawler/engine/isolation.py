"""Finding the page that kills or hangs a worker, among all the pages that the worker was running."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

# A thread that hangs for ever must not block the others for ever.
_LONGEST_WAIT_SECONDS = 120


class CrashIsolation:
    """A readers-writer lock: pages run side by side, except one suspected of crashes, which runs alone."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0
        self._suspects = 0

    @property
    def is_idle(self) -> bool:
        return not self._running

    @contextmanager
    def running(self, *, alone: bool) -> Iterator[None]:
        with self._changed:
            self._suspects += alone
        try:
            with self._changed:
                self._changed.wait_for(
                    lambda: not (self._running if alone else self._suspects), _LONGEST_WAIT_SECONDS
                )
                self._running += 1
            try:
                yield
            finally:
                with self._changed:
                    self._running -= 1
        finally:
            with self._changed:
                self._suspects -= alone
                self._changed.notify_all()


class ParseTimer:
    """The deadlines of the parses that are running, which the watchdog's thread checks."""

    def __init__(self) -> None:
        self._deadlines: dict[object, tuple[float, str]] = {}

    @contextmanager
    def timing(self, url: str, seconds: float) -> Iterator[None]:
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
