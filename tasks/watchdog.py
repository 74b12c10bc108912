"""Ending a worker process: when a parser hangs, and when the command that started it says so or dies."""

import faulthandler
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

from crawler.engine.heartbeat import Heartbeat
from tasks.process import engine

log = logging.getLogger(__name__)

_LOOK_EVERY_SECONDS = 0.05
# How long an orphan waits for its pages in flight; those it abandons are fetched again.
_ORPHAN_SECONDS = 3
_STUCK_LOOP_SECONDS = 10
# Longer than a supervisor waits, so that this acts only where there is none, or it has been killed.
_SILENCED_SECONDS = 25
_HUNG = 70


class Watchdog:
    """`look` runs in a real thread. Code that holds Python's lock silences it, as the supervisor sees."""

    def __init__(self, lifeline: int | None, leave: Callable[[], None], *, is_replaced: bool) -> None:
        self.heartbeat: Heartbeat | None = None
        self._lifeline = lifeline
        self._leave = leave
        # Whether something will start another process in this one's place.
        self._is_replaced = is_replaced
        self._is_leaving = False
        self._exit_at = math.inf
        self._wound_at = -math.inf
        if lifeline:
            os.set_blocking(lifeline, False)

    def look(self) -> float:
        if (url := engine().parses.overdue()) and (self._is_replaced or self._is_loop_stuck()):
            log.error("Parsing %s has taken longer than --parse-timeout, so its worker is ending", url)
            os._exit(_HUNG)
        if self._is_replaced:
            self._wind_alarm()
        if self._lifeline:
            self._tend(self._lifeline)
        return _LOOK_EVERY_SECONDS

    def _wind_alarm(self) -> None:
        """faulthandler's timer needs no lock of Python's, so it can end a process that hangs in C."""
        if time.monotonic() - self._wound_at > 1:
            self._wound_at = time.monotonic()
            faulthandler.dump_traceback_later(_SILENCED_SECONDS, exit=True, file=2)

    def _is_loop_stuck(self) -> bool:
        return (
            self.heartbeat is not None
            and time.monotonic() - self.heartbeat.dispatched_at > _STUCK_LOOP_SECONDS
        )

    def _tend(self, lifeline: int) -> None:
        try:
            with suppress(BlockingIOError):
                os.write(lifeline, b".")
            with suppress(BlockingIOError):
                self._is_leaving = self._is_leaving or not os.read(lifeline, 1)
        except OSError:
            self._is_leaving, self._exit_at = True, min(self._exit_at, time.monotonic() + _ORPHAN_SECONDS)
        # Celery's warm shutdown takes seconds even when idle, and leases make it unnecessary.
        if self._is_leaving or engine().is_shutting_down:
            self._leave()
            if engine().isolation.is_empty or time.monotonic() > self._exit_at:
                os._exit(0)
