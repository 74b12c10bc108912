"""Fetching the few pages that `learn` chooses by itself, as politely as a crawl would."""

import time
from contextlib import suppress

from crawler.errors import CrawleryError
from crawler.model.urls import origin_of
from crawler.parsing.page import Page
from crawler.parsing.robots_txt import Robots
from crawler.service.single_page import PageLoader

# No further request begins after this long.
_MAX_SECONDS = 60


class FurtherPages:
    def __init__(self, loader: PageLoader) -> None:
        self._loader, self._options = loader, loader.options
        self._pages: dict[str, Page | None] = {}
        # By origin. None stands for a file that could not be read, which forbids everything.
        self._robots: dict[str, Robots | None] = {}
        self._last_request_at = time.monotonic()
        self._deadline = self._last_request_at + _MAX_SECONDS

    def fetch(self, url: str) -> Page | None:
        """None if robots.txt forbids it, the time is up, or it is no web page."""
        if url not in self._pages:
            robots = self._robots_of(origin_of(url))
            page = self._load(url, robots.delay) if robots and not robots.forbidding_rule(url) else None
            self._pages[url] = page if page and page.status < 300 and page.is_html else None
        return self._pages[url]

    def url_of(self, page: Page) -> str:
        """The one that was asked for, before any redirect."""
        return next((url for url, one in self._pages.items() if one is page), page.url)

    def _robots_of(self, origin: str) -> Robots | None:
        if self._options.ignore_robots:
            return Robots()
        if origin not in self._robots:
            file = self._load(f"{origin}/robots.txt", 0, is_plain=True)
            body = file.body if file and file.status < 300 else b""
            is_known = file and file.status < 500 and file.status != 429
            self._robots[origin] = Robots.parse(body, self._options.user_agent) if is_known else None
        return self._robots[origin]

    def _load(self, url: str, delay: float, *, is_plain: bool = False) -> Page | None:
        due_at = self._last_request_at + max(delay, 1 / self._options.rate if self._options.rate else 0)
        if max(due_at, time.monotonic()) > self._deadline:
            return None
        time.sleep(max(0, due_at - time.monotonic()))
        page = None
        with suppress(CrawleryError):
            page = self._loader.load(url, settings={"render": False} if is_plain else None)
        self._last_request_at = time.monotonic()
        # The site asks for a rest.
        if page and page.status in (429, 503):
            self._deadline = 0
        return page
