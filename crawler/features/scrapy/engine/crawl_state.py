"""A spider with Scrapy's crawler around it, and the state that our parts of its engine share."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import scrapy
from scrapy.addons import AddonManager
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.settings import BaseSettings, Settings
from scrapy.spidermiddlewares.httperror import HttpError

from crawler.errors import PageError
from crawler.features.scrapy import settings as our_settings
from crawler.features.scrapy.engine.driver import Driver
from crawler.features.scrapy.engine.old_start import support_start_requests
from crawler.features.scrapy.engine.requests import NO_NETWORK, Requests
from crawler.features.scrapy.engine.values import ValueCodec
from crawler.features.scrapy.engine.visit import Visit, current_visit, open_visit
from crawler.model.download import Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import hash64
from crawler.options import Options
from crawler.reasons import Reason, http_reason
from crawler.spiders.tracebacks import describe


@dataclass(frozen=True)
class LoadedSpider:
    """A spider's class as it was loaded, with what it takes to run it."""

    kind: type[scrapy.Spider]
    settings: Settings
    arguments: dict[str, str]
    # The class's file, its project's folder, and the modules from there.
    path: Path
    root: Path
    modules: dict[str, ModuleType]

    def describe(self, error: BaseException) -> str:
        return describe(error, self.path, project=self.root)


class CrawlState:
    """Making this takes the steps of `Crawler.crawl`, up to the opening of the spider."""

    def __init__(
        self,
        loaded: LoadedSpider,
        driver: Driver,
        options: Options,
        overrides: Mapping[str, Any],
        forced: Mapping[str, Any],
    ) -> None:
        self.driver, self.options, self.describe = driver, options, loaded.describe
        settings = loaded.settings.copy()
        settings.setdict(dict(overrides), priority="cmdline")
        crawler: Any = Crawler(loaded.kind, settings)
        self.crawler: Crawler = crawler
        crawler.crawling = crawler._started = True
        crawler.crawlery_crawl, crawler.addons = self, _Addons(crawler, forced)
        self.spider = crawler.spider = loaded.kind.from_crawler(crawler, **loaded.arguments)
        crawler._apply_settings()
        # The settings before ours were put in.
        self.given_settings: BaseSettings = crawler.addons.given
        # Whether the run carries on from its queue after an interruption, with no replay.
        self.resumes = our_settings.resumes(crawler.settings)
        support_start_requests(self.spider)
        self.values = ValueCodec(self.spider, loaded.modules)
        self.requests = Requests(self.spider, self.values)
        self.engine: Any = crawler._create_engine()
        crawler.engine = self.engine

        self.is_starting = self.has_visited_page = False
        # Whether this process began with a response log.
        self.is_replaying = False
        # Why the spider is closing, once it is, and whether it has chosen that before its work was done.
        self.close_reason: str | None = None
        self.closes_early = self.has_failed_to_close = False
        # What the spider's `start` raised.
        self.start_error: BaseException | None = None
        self._side_visits = 0

    @property
    def has_side_visits(self) -> bool:
        return self._side_visits > 0

    def has_work(self) -> bool:
        return self.has_side_visits or self.driver.has_work()

    def page_error(self, error: Any, visit: Visit) -> PageError:
        """The name under which a request fails for an exception that its errback would get."""
        if isinstance(error, HttpError):
            return PageError(http_reason(error.response.status), status=error.response.status)
        if isinstance(error, IgnoreRequest) and "max redirections" in str(error):
            return PageError(Reason.TOO_MANY_REDIRECTS, "more than REDIRECT_MAX_TIMES in a row")
        if visit.download.error:
            return visit.download.error
        if isinstance(error, IgnoreRequest) and "robots.txt" in str(error):
            return Skipped(Reason.ROBOTS)
        if isinstance(error, IgnoreRequest):
            return Skipped(Reason.DECLINED, f"a middleware ignored it: {error}".removesuffix(": "))
        return PageError(Reason.PARSER_ERROR, self.describe(error))

    def fail_visit(self, error: PageError, subject: str) -> None:
        """Fail the running visit. If there is none, a record of its own shows the error."""
        if visit := open_visit():
            visit.fail(error)
        else:
            queued = QueuedRequest(f"{NO_NETWORK}spider", hop_id=hash64(f"error {subject}".encode()))
            self.driver.end(Visit(queued, "item", is_open=False, error=error))

    @asynccontextmanager
    async def side_visit(self, visit: Visit) -> AsyncIterator[Visit]:
        """A visit that no task has asked for."""
        self._side_visits += 1
        token = current_visit.set(visit)
        try:
            await self.driver.prepare(visit)
            yield visit
        finally:
            current_visit.reset(token)
            visit.is_open = False
            self.driver.end(visit)
            self._side_visits -= 1

    def item_visit(self, id: int) -> Any:
        return self.side_visit(Visit(QueuedRequest(NO_NETWORK, hop_id=id), "item"))


class _Addons(AddonManager):
    """Add-ons are the last to change the settings before Scrapy freezes them, so ours are put in here."""

    given: BaseSettings

    def __init__(self, crawler: Crawler, forced: Mapping[str, Any]) -> None:
        super().__init__(crawler)
        self._forced = forced

    def load_settings(self, settings: Any) -> None:
        super().load_settings(settings)
        self.given = settings.copy()
        our_settings.adapt(settings, self._forced)
