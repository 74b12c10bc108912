"""Scrolling and clicking a page for as long as that brings something new."""

import asyncio
import time

from crawler.browser.dom import Dom
from crawler.browser.traffic import Traffic
from crawler.errors import PageError
from crawler.reasons import Reason

# These three count from a step, or from the end of the last request that it caused.
# A step that has brought something new is over after this long.
SETTLE_SECONDS = 0.1
# Each screen stays this long, because many lists load their rows only once the scrolling has paused.
SCROLL_PAUSE_SECONDS = 0.3
# Nothing more is expected after this long.
END_SECONDS = 2.0

_CHECK_SECONDS = 0.05


class OutOfSteps(Exception):
    pass


class ScrollAndClick:
    def __init__(self, dom: Dom, traffic: Traffic, max_steps: int) -> None:
        self._dom, self._traffic, self._max_steps = dom, traffic, max_steps
        # How many steps have brought something new.
        self.steps = 0
        # The most that the page has shown so far, and the hashes of its texts.
        self._most_elements = self._longest_text = 0
        self._texts: set[int] = set()
        self._replies_before = 0

    async def run(self, scroll: bool, click: str | None) -> None:
        """Raises OutOfSteps. The caller limits the time."""
        await self._shows_more()
        while True:
            if scroll:
                await self._scroll_to_end()
            steps_before = self.steps
            if click:
                await self._click_while_useful(click)
            # What a click has brought may have to be scrolled in its turn.
            if not scroll or self.steps == steps_before:
                return

    async def _scroll_to_end(self) -> None:
        while True:
            self._check_steps()
            has_moved = await self._dom.call("scroll")
            is_new = await self._wait_for_more(SCROLL_PAUSE_SECONDS if has_moved else END_SECONDS)
            if not (has_moved or is_new):
                return

    async def _click_while_useful(self, selector: str) -> None:
        if not await self._can_click(selector):
            return
        while True:
            self._check_steps()
            await self._dom.call("click", selector, False)
            if not await self._wait_for_more(END_SECONDS):
                return
            # A button is often hidden or disabled until its rows have arrived.
            since = time.monotonic()
            while not await self._can_click(selector):
                if self._traffic.idle_seconds(since) >= END_SECONDS:
                    return
                await asyncio.sleep(_CHECK_SECONDS)

    async def _can_click(self, selector: str) -> bool:
        if (is_there := await self._dom.call("click", selector, True)) is None:
            raise PageError(Reason.BAD_REQUEST, f"click is {selector!r}, which is not a CSS selector")
        return bool(is_there)

    def _check_steps(self) -> None:
        if self.steps >= self._max_steps:
            raise OutOfSteps

    async def _wait_for_more(self, idle_seconds: float) -> bool:
        """Whether the step that was just taken brings something new, before the network has been idle."""
        since, is_new = time.monotonic(), False
        self._replies_before = self._traffic.distinct_replies
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            idle = self._traffic.idle_seconds(since)
            is_new = await self._shows_more() or is_new
            if idle >= (SETTLE_SECONDS if is_new else idle_seconds):
                self.steps += is_new
                return is_new

    async def _shows_more(self) -> bool:
        """Whether the page has grown, or has replaced its rows with others that it has just loaded.

        A changed text alone does not count, or a clock on the page would never let the work end.
        """
        elements, length, text = await self._dom.call("measure")
        has_grown = elements > self._most_elements or length > self._longest_text
        is_replaced = text not in self._texts and self._traffic.distinct_replies > self._replies_before
        self._most_elements = max(elements, self._most_elements)
        self._longest_text = max(length, self._longest_text)
        self._texts.add(text)
        return has_grown or is_replaced
