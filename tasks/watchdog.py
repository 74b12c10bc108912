"""Ends a worker process when a parser hangs, or when its supervisor asks it to stop or dies."""

import faulthandler
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress

from crawler.engine.worker.engine import Engine
from crawler.runtime.supervision import time_limits

log = logging.getLogger(__name__)

_HUNG_EXIT_CODE = os.EX_SOFTWARE


class Watchdog:
    def __init__(self, engine: Engine, supervisor_socket: int | None, stop: Callable[[], None]) -> None:
        self._engine = engine
        self._supervisor_socket = supervisor_socket
        self._stop = stop
        self._exit_deadline = math.inf
        self._timer_reset_at = -math.inf
        if supervisor_socket:
            os.set_blocking(supervisor_socket, False)

    def check(self, *, will_be_replaced: bool) -> float:
        """Call this from an operating system thread. Returns the seconds until the next call.

        A process that nothing will replace carries on with a hung parser for as long as other tasks can run.
        """
        pages = self._engine.pages
        is_event_loop_blocked = time.monotonic() - pages.turned_at > time_limits.BLOCKED_EVENT_LOOP
        if (overdue := pages.overdue()) and (will_be_replaced or is_event_loop_blocked):
            task = overdue.task
            log.error("Parsing %s has taken longer than --parse-timeout, so its worker is ending", task.url)
            pages.table.set_overdue(task.token)
            os._exit(_HUNG_EXIT_CODE)
        if will_be_replaced:
            self._reset_exit_timer()
        if self._supervisor_socket:
            self._ping_supervisor(self._supervisor_socket)
            self._exit_if_shutting_down()
        return time_limits.WATCHDOG_INTERVAL

    def _reset_exit_timer(self) -> None:
        """faulthandler's timer does not need the GIL, so it can end a process that hangs in C code."""
        if time.monotonic() - self._timer_reset_at > time_limits.EXIT_TIMER_RESET_INTERVAL:
            self._timer_reset_at = time.monotonic()
            faulthandler.dump_traceback_later(time_limits.EXIT_TIMER, exit=True, file=2)

    def _ping_supervisor(self, descriptor: int) -> None:
        """Write a byte to show that Python still runs. Reading an end of file means that it must stop."""
        try:
            with suppress(BlockingIOError):
                os.write(descriptor, b".")
            with suppress(BlockingIOError):
                if not os.read(descriptor, 1):
                    self._engine.is_shutting_down = True
        except OSError:
            # The supervisor has died.
            self._engine.is_shutting_down = True
            self._exit_deadline = min(self._exit_deadline, time.monotonic() + time_limits.ORPHANED_WORKER)

    def _exit_if_shutting_down(self) -> None:
        # Celery's warm shutdown takes seconds even when idle, and leases make it unnecessary.
        if self._engine.is_shutting_down:
            self._stop()
            if self._engine.is_idle or time.monotonic() > self._exit_deadline:
                os._exit(0)
