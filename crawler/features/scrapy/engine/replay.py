"""Visiting the requests whose responses are stored, in the order in which they were first parsed."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.engine.visit import Scheduled, Visit

# A visit that takes longer is waiting for something, perhaps for a later one, so the next starts beside it.
_VISIT_SECONDS = 0.05
_MOST_AT_ONCE = 100
# The spider's `start` gets this long to give the earliest requests.
_START_SECONDS = 2
_POLL_SECONDS = 0.01


class Replay:
    def __init__(self, crawl: Crawl, is_ahead: Callable[[], bool]) -> None:
        """`is_ahead` says that too many ended visits wait to be stored."""
        self._crawl, self._is_ahead = crawl, is_ahead
        self._heap: list[tuple[float, int, Scheduled]] = []
        self._numbers = count()
        self._visits: set[asyncio.Task[None]] = set()
        self._lock = threading.Lock()
        self.is_running = False
        self._start_deadline = math.inf
        # What kept a visit from being made, as when the store could not be read.
        self.error: BaseException | None = None

    @property
    def waits_for_start(self) -> bool:
        self._start_deadline = min(self._start_deadline, time.monotonic() + _START_SECONDS)
        return self._crawl.is_starting and time.monotonic() < self._start_deadline

    @property
    def has_work(self) -> bool:
        return self.is_running or bool(self._visits)

    def add(self, scheduled: Scheduled, order: float) -> None:
        """Any thread may call this."""
        with self._lock:
            heappush(self._heap, (order, next(self._numbers), scheduled))
            if not self.is_running:
                self.is_running = True
                self._running = event_loop().start(self._run())

    async def _run(self) -> None:
        while self.is_running:
            while self.waits_for_start or self._is_ahead() or len(self._visits) >= _MOST_AT_ONCE:
                await asyncio.sleep(_POLL_SECONDS)
            with self._lock:
                visit = asyncio.create_task(self._visit(heappop(self._heap)[2]))
            self._visits.add(visit)
            visit.add_done_callback(self._on_visit_ended)
            await asyncio.wait([visit], timeout=_VISIT_SECONDS)
            with self._lock:
                self.is_running = bool(self._heap)
        self._crawl.look_for_idleness()

    def _on_visit_ended(self, visit: asyncio.Task[None]) -> None:
        self._visits.discard(visit)
        self.error = self.error or visit.exception()
        if not self.has_work:
            self._crawl.look_for_idleness()

    async def _visit(self, scheduled: Scheduled) -> None:
        visit = Visit(scheduled.queued, request=scheduled.request)
        if not self._crawl.close_reason:
            await self._crawl.driver.prepare(visit)
        await self._crawl.visit(visit, scheduled.request)
        while visit.next_try is not None and not visit.is_abandoned:
            visit.is_open = True
            await self._crawl.visit(visit, visit.next_try)
        self._crawl.driver.end(visit)
