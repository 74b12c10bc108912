"""Loops in operating system threads, which a long parse under gevent cannot delay."""

import time
from collections.abc import Callable

from crawler.engine.worker.heartbeat import repeat
from tasks.gevent_internals import start_os_thread

# A step may be waiting for a Redis that has gone away, so the process does not wait for it longer than this.
_LONGEST_WAIT_AT_EXIT_SECONDS = 5
_POLL_SECONDS = 0.05


class BackgroundLoops:
    def __init__(self) -> None:
        self._running: list[Callable[[], float]] = []
        self._is_exiting = False

    def start(self, step: Callable[[], float]) -> None:
        """`step` returns the seconds until its next call."""
        self._running.append(step)
        start_os_thread(self._run, step)

    def _run(self, step: Callable[[], float]) -> None:
        try:
            repeat(step, lambda: not self._is_exiting)
        finally:
            self._running.remove(step)

    def end(self) -> None:
        """Call this before Python shuts down, which a thread that still switches greenlets would crash."""
        self._is_exiting = True
        deadline = time.monotonic() + _LONGEST_WAIT_AT_EXIT_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        # A thread still has its event loop to free after its function has returned.
        time.sleep(_POLL_SECONDS)
