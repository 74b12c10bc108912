"""A lock for each key, which exists only while some thread holds it or waits for it."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from crawler.errors import LimitReached

_MAX_WAITING = 100


@dataclass
class _Entry:
    users: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)
    wake_up: threading.Event = field(default_factory=threading.Event)


class KeyedLocks:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = threading.Lock()

    @contextmanager
    def held(self, key: Hashable, deadline: float) -> Iterator[threading.Event]:
        """Gives the event that `wake` sets. Raises TimeoutError at `deadline`, by `time.monotonic`."""
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            if entry.users >= _MAX_WAITING:
                raise LimitReached(f"{_MAX_WAITING} calls are already waiting for {key}; try again shortly")
            entry.users += 1
        is_held = False
        try:
            if not (is_held := entry.lock.acquire(timeout=max(0, deadline - time.monotonic()))):
                raise TimeoutError
            yield entry.wake_up
        finally:
            if is_held:
                entry.lock.release()
            with self._lock:
                entry.users -= 1
                if not entry.users:
                    del self._entries[key]

    def wake(self, key: Hashable) -> None:
        if entry := self._entries.get(key):
            entry.wake_up.set()
