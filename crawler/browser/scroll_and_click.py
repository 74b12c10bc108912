"""Scrolling and clicking a page for as long as that brings something new."""

import asyncio
import time

from crawler.browser.dom import Dom
from crawler.browser.traffic import Traffic
from crawler.errors import PageError
from crawler.reasons import Reason

# These count from a step, or from the end of the last request that it caused.
# A click that has brought something new is over after this long.
SETTLE_SECONDS = 0.1
# How long a screen stays if it may still load something, as many do only once the scrolling has paused, and
# if it shows placeholders or a blank where rows should be. scripts/lib/screen.js chooses.
PAUSE_SECONDS = {"none": 0.0, "short": 0.3, "long": 1.5}
# Nothing more is expected after this long.
END_SECONDS = 2.0

_CHECK_SECONDS = 0.05


class OutOfSteps(Exception):
    pass


class ScrollAndClick:
    def __init__(self, dom: Dom, traffic: Traffic, max_steps: int) -> None:
        self._dom, self._traffic, self._max_steps = dom, traffic, max_steps
        # How many steps have made the page load more. Scrolling through what it already has is not one.
        self.steps = 0
        self.has_clicked = False
        # The most that the page has shown so far, and the hashes of its texts.
        self._most_elements = self._longest_text = 0
        self._texts: set[int] = set()
        self._replies_before = 0
        # Whether the page has a list that shows only the rows near the screen.
        self._is_virtual = False

    async def run(self, scroll: bool, click: str | None) -> None:
        """Raises OutOfSteps. The caller limits the time."""
        self._begin_step()
        await self._dom.call("look_after_scroll", False, False)
        if scroll:
            await self._wait_for_screen()
        while True:
            if scroll:
                await self._scroll_to_end()
            steps_before = self.steps
            if click:
                await self._click_while_useful(click)
            # What a click has brought may have to be scrolled in its turn.
            if not scroll or self.steps == steps_before:
                return

    def _begin_step(self) -> None:
        if self.steps >= self._max_steps:
            raise OutOfSteps
        self._traffic.begin_step()
        self._replies_before = self._traffic.distinct_replies

    @property
    def _has_new_reply(self) -> bool:
        return self._traffic.distinct_replies > self._replies_before

    async def _scroll_to_end(self) -> None:
        while True:
            await self._scroll_through()
            if not (await self._wait_for_more_at_end() or await self._dom.call("revisit")):
                return

    async def _scroll_through(self) -> None:
        while True:
            self._begin_step()
            if not await self._dom.call("scroll"):
                return
            await self._wait_for_screen()

    async def _wait_for_screen(self) -> None:
        since, is_new = time.monotonic(), False
        while True:
            idle = self._traffic.idle_seconds(since)
            has_loaded_more, pause = await self._dom.call("look_after_scroll", self._has_new_reply, False)
            self.steps += has_loaded_more and not is_new
            is_new = is_new or has_loaded_more
            if pause == "none" and not self._traffic.pending_urls():
                return
            if pause != "none" and idle >= PAUSE_SECONDS[pause]:
                has_loaded_more, _ = await self._dom.call("look_after_scroll", self._has_new_reply, True)
                self.steps += has_loaded_more and not is_new
                return
            await asyncio.sleep(_CHECK_SECONDS)

    async def _wait_for_more_at_end(self) -> bool:
        since, steps_before = time.monotonic(), self.steps
        while True:
            idle = self._traffic.idle_seconds(since)
            has_loaded_more, _ = await self._dom.call("look_after_scroll", self._has_new_reply, False)
            if has_loaded_more:
                await self._wait_for_screen()
                self.steps = steps_before + 1
                return True
            if idle >= END_SECONDS:
                return False
            await asyncio.sleep(_CHECK_SECONDS)

    async def _click_while_useful(self, selector: str) -> None:
        if not await self._can_click(selector):
            return
        await self._shows_more()
        while True:
            self._begin_step()
            if not await self._dom.call("click", selector, "click"):
                return
            is_first, self.has_clicked = not self.has_clicked, True
            if not await self._wait_for_more_after_click(is_first):
                # One row's button may have nothing to show, although the next row's has.
                if await self._dom.call("click", selector, "find another"):
                    continue
                return
            self.steps += 1
            if self._is_virtual:
                await self._wait_for_screen()
                await self._scroll_through()
            # A button is often hidden or disabled until its rows have arrived.
            since = time.monotonic()
            while not await self._can_click(selector):
                if self._traffic.idle_seconds(since) >= END_SECONDS:
                    return
                await asyncio.sleep(_CHECK_SECONDS)

    async def _can_click(self, selector: str) -> bool:
        if (is_there := await self._dom.call("click", selector, "find")) is None:
            raise PageError(Reason.BAD_REQUEST, f"click is {selector!r}, which is not a CSS selector")
        return bool(is_there)

    async def _wait_for_more_after_click(self, is_first: bool) -> bool:
        """Whether the click brings something new, before the network has been idle."""
        since, shows_more = time.monotonic(), False
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            # While a request is open, the page shows a spinner or placeholders, which are not to be kept.
            if (idle := self._traffic.idle_seconds(since)) < SETTLE_SECONDS:
                continue
            is_over = idle >= END_SECONDS
            if (seen := await self._dom.call("look_after_click", self._has_new_reply, not is_over)) is None:
                continue
            has_new_rows, self._is_virtual = seen
            shows_more = await self._shows_more() or shows_more
            # What the first click adds may be only a spinner. Later ones must add more than that did.
            if has_new_rows or is_over or (shows_more and not is_first):
                return has_new_rows or shows_more

    async def _shows_more(self) -> bool:
        """Whether the page has grown, or has changed with a reply that it has just loaded.

        A changed text alone does not count, or a clock on the page would never let the work end.
        """
        elements, length, text = await self._dom.call("measure")
        has_grown = elements > self._most_elements or length > self._longest_text
        is_replaced = text not in self._texts and self._has_new_reply
        self._most_elements = max(elements, self._most_elements)
        self._longest_text = max(length, self._longest_text)
        self._texts.add(text)
        return has_grown or is_replaced
