"""Housekeeping in the background, for only as long as there is any."""

import threading
import time
from collections.abc import Callable


class Ticker:
    """Once woken, calls `work` every `seconds` until it returns False.

    It runs in a thread, which under gevent is a greenlet, so the same code serves every pool.
    """

    def __init__(self, seconds: float, work: Callable[[], bool]) -> None:
        self._seconds = seconds
        self._work = work
        self._lock = threading.Lock()
        self._running = False
        self._woken = False

    def wake(self) -> None:
        with self._lock:
            was_running = self._running
            self._running = self._woken = True
        if not was_running:
            threading.Thread(target=self._run, name="crawlery-ticker", daemon=True).start()

    def _run(self) -> None:
        while True:
            self._woken = False
            time.sleep(self._seconds)
            more = self._work()
            with self._lock:
                if not more and not self._woken:
                    self._running = False
                    return
