"""Running a page alone, to find out whether it is the one that has been killing workers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.model.hot_path import short_lock

# A thread that hangs for ever must not block the others for ever.
_LONGEST_WAIT_SECONDS = 120


class CrashIsolation:
    """A readers-writer lock: pages run side by side, except one suspected of crashes, which runs alone."""

    def __init__(self) -> None:
        self._changed = threading.Condition(short_lock())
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
                if self._suspects:
                    self._changed.wait_for(
                        lambda: not (self._running if alone else self._suspects), _LONGEST_WAIT_SECONDS
                    )
            except BaseException:
                self._end_turn(alone)
                raise
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                if self._suspects:
                    self._end_turn(alone)

    def _end_turn(self, alone: bool) -> None:
        """A page has ended or has given up waiting, so those that wait for it may now be able to run."""
        self._suspects -= alone
        self._changed.notify_all()
