"""Noticing that the spider's code has blocked the event loop, and with it every page."""

import time
from pathlib import Path
from traceback import walk_stack

from crawler.errors import CrawleryError
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.spiders.tracebacks import user_line_in

# A longer gap between two checks means that the whole process was frozen.
_LONGEST_CHECK_SECONDS = 0.5


class LoopWatch:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._checked_at = time.monotonic()
        self._is_waiting = False
        self._seconds = 0.0

    def check(self, limit: float, *, has_pages: bool) -> None:
        """Call this often, from another thread. A spider may take any time to open, to start and to close."""
        now = time.monotonic()
        gap, self._checked_at = min(now - self._checked_at, _LONGEST_CHECK_SECONDS), now
        if not self._is_waiting:
            self._is_waiting, self._seconds = True, 0
            event_loop().call(self._answer)
        elif has_pages:
            self._seconds += gap
        if self._seconds <= limit:
            return
        frame = event_loop().current_frame()
        if not any(one.f_code.co_name == "_process_start_next" for one, _ in walk_stack(frame)):
            place = user_line_in(frame, self._project) or "the spider"
            raise CrawleryError(f"{place} has held up every page for longer than --parse-timeout {limit:g}")

    def _answer(self) -> None:
        self._is_waiting = False
