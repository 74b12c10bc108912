"""The pages that a worker is running: what each one is waiting for, and which has taken too long."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from greenlet import getcurrent, greenlet, settrace

from crawler.engine.worker.page_table import PageTable
from crawler.frontier.redis.workers import HeldLease
from crawler.model.memory_budget import PageMemory
from crawler.model.queued_request import PageTask

# A turn is one pass of the worker's dispatch loop, which shows that the worker was free to read its sockets.
# A fetch with no answer after this many turns is stalled: it is waiting for its host. Counting seconds
# instead would make an overloaded worker blame its own delay on the hosts, and start even more fetches.
_TURNS_BEFORE_STALLED = 8
# A longer gap between two checks means that the whole process was frozen.
_LONGEST_CHECK_SECONDS = 0.5
# After this long without a turn, the executing page is keeping all the others from running.
_BLOCKED_SECONDS = 1


@dataclass(eq=False, slots=True)
class RunningPage:
    task: PageTask
    parse_timeout: float
    first_turn: int
    memory: PageMemory = field(default_factory=PageMemory)
    # The time that counts against --parse-timeout.
    seconds: float = 0

    @property
    def is_overdue(self) -> bool:
        return self.seconds > self.parse_timeout


class RunningPages:
    """The tasks change this, and the watchdog's and the heartbeat's threads read it, through copies."""

    def __init__(self, table: PageTable | None = None) -> None:
        self.table = table or PageTable()
        self.turned_at = time.monotonic()
        self._turns = 0
        self._checked_at = time.monotonic()
        self._pages: dict[greenlet, RunningPage] = {}
        # The pages that are in the spider's code, oldest first.
        self._parsing: dict[RunningPage, None] = {}
        # Under gevent, the one page whose code is executing now.
        self._executing: RunningPage | None = None
        self._follows_switches = False

    def follow_greenlet_switches(self) -> None:
        """Call this in gevent's thread. With threads, nothing tells which page is executing."""
        self._follows_switches = True
        settrace(self._on_switch)

    def _on_switch(self, _event: str, greenlets: tuple[greenlet, greenlet]) -> None:
        if (page := self._pages.get(greenlets[1])) is not self._executing:
            self._set_executing(page)

    def _set_executing(self, page: RunningPage | None) -> None:
        if self._follows_switches:
            self._executing = page
            self.table.set_executing(page.task.token if page else "")

    def count_turn(self) -> None:
        """Call this from a loop that runs beside the tasks, and so only when they let it."""
        self._turns, self.turned_at = self._turns + 1, time.monotonic()

    @contextmanager
    def running(self, task: PageTask, parse_timeout: float) -> Iterator[RunningPage]:
        page = self._pages[getcurrent()] = RunningPage(task, parse_timeout, self._turns)
        self._set_executing(page)
        try:
            with page.memory:
                yield page
        finally:
            del self._pages[getcurrent()]
            self._set_executing(None)

    @contextmanager
    def parsing(self, page: RunningPage) -> Iterator[None]:
        self._parsing[page], page.seconds = None, 0
        slot = self.table.add_parsing(page.task.token)
        try:
            yield
        finally:
            self.table.remove_parsing(slot)
            del self._parsing[page]
            page.seconds = 0

    def overdue(self) -> RunningPage | None:
        """Charge the time since the last call, and return a page that has passed --parse-timeout, if any.

        The page that is executing is charged. Unless that page is in a parser, each crawl's oldest parse is
        charged too. Younger parses are not, because they may only be waiting for the oldest, for example
        to use a database connection that they share.
        """
        now, executing, parsing = time.monotonic(), self._executing, self._parsing.copy()
        seconds, self._checked_at = min(now - self._checked_at, _LONGEST_CHECK_SECONDS), now
        charged = {executing} if executing else set()
        if executing not in parsing:
            oldest_by_run = {page.task.run: page for page in reversed(parsing) if not page.is_overdue}
            charged.update(oldest_by_run.values())
        for page in charged:
            page.seconds += seconds
        return next((page for page in (*charged, *parsing) if page.is_overdue), None)

    def with_delays(self, held: list[tuple[str, int]]) -> list[HeldLease]:
        """For each token and number of attempts, the lease with what its task is waiting for."""
        pages, parsing = {page.task.token: page for page in self._pages.copy().values()}, self._parsing.copy()
        is_blocked = self._executing is not None and time.monotonic() - self.turned_at > _BLOCKED_SECONDS

        def lease(token: str, attempts: int) -> HeldLease:
            page = pages.get(token)
            if not page or page.is_overdue:
                return HeldLease(token, attempts)
            if page in parsing or page.memory.is_waiting:
                return HeldLease(token, attempts, "worker")
            if self._turns - page.first_turn >= _TURNS_BEFORE_STALLED and not is_blocked:
                return HeldLease(token, attempts, "host")
            return HeldLease(token, attempts, "worker" if is_blocked else "")

        return [lease(*one) for one in held]
