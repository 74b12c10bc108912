"""One spider on Scrapy's engine, whose requests a driver queues and fetches."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any

import scrapy
from scrapy.exceptions import CloseSpider
from scrapy.utils.defer import maybe_deferred_to_future
from twisted.python.failure import Failure

from crawler.errors import CrawleryError, PageError
from crawler.features.scrapy import settings as our_settings
from crawler.features.scrapy.engine import shortcuts
from crawler.features.scrapy.engine.crawl_state import CrawlState, LoadedSpider
from crawler.features.scrapy.engine.downloads import Downloads
from crawler.features.scrapy.engine.driver import Driver
from crawler.features.scrapy.engine.pipelines import Pipelines
from crawler.features.scrapy.engine.requests import OWN_START
from crawler.features.scrapy.engine.scheduler import Scheduler
from crawler.features.scrapy.engine.values import NotSerializable
from crawler.features.scrapy.engine.visit import Visit, current_visit, open_visit
from crawler.model.download import Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request
from crawler.options import Options
from crawler.reasons import Reason

_POLL_SECONDS = 0.05


class Crawl(CrawlState):
    """Make this on the event loop. It wraps parts of Scrapy's engine, and runs that."""

    # Scrapy makes this as it opens the spider.
    scheduler: Scheduler

    def __init__(
        self,
        loaded: LoadedSpider,
        driver: Driver,
        options: Options,
        overrides: Mapping[str, Any] = {},
        forced: Mapping[str, Any] = {},
    ) -> None:
        """`overrides` are settings as from Scrapy's command line. `forced` ones win over all others."""
        super().__init__(loaded, driver, options, overrides, {**forced, "SCHEDULER": Scheduler})
        self._is_closed_by_driver = False
        self._start: AsyncIterator[Any] | None = None
        self._early_filter: shortcuts.EarlyDuplicateFilter | None = None
        self.pipelines, self.downloads = (
            Pipelines(self),
            Downloads(self, lambda request: self.scheduler.download_for(request)),
        )
        self._wrap_engine()

    def _wrap_engine(self) -> None:
        engine, scraper = self.engine, self.engine.scraper
        self._schedule, engine._schedule_request = engine._schedule_request, self._schedule_request
        self._close, engine.close_spider_async = engine.close_spider_async, self._close_spider
        self._call, scraper.call_spider_async = scraper.call_spider_async, self._call_spider
        self._handle_error, scraper.handle_spider_error = scraper.handle_spider_error, self._spider_failed
        manager = scraper.itemproc
        self._close_pipelines, manager.close_spider_async = (
            manager.close_spider_async,
            self._close_all_pipelines,
        )
        self.crawler.signals.connect(self._note_start_error, scrapy.signals.spider_error)
        shortcuts.patch_scrapy(tracks_objects=self.crawler.settings.getbool("MEMDEBUG_ENABLED"))

    async def run(self, on_open: Callable[[], None]) -> None:
        """Open the spider, and return once it has closed."""
        _show_scrapys_log()
        try:
            await self.engine.open_spider_async()
        except CloseSpider as error:
            await self.engine.close_async(reason=error.reason)
            return
        self._early_filter = shortcuts.EarlyDuplicateFilter(self.crawler, self.scheduler)
        # The driver decides whether the spider's own seeds are wanted, and in which process.
        self._start, self.engine._start = self.engine._start, None
        self._on_open = on_open
        self.crawler.signals.connect(self._started, scrapy.signals.engine_started)
        await self.engine.start_async()

    def _started(self) -> None:
        asyncio.get_running_loop().call_soon(self._on_open)

    def refuse_unsupported(self) -> None:
        """The spider's instance and its add-ons may have changed the settings that its class has."""
        for _, subject, text in our_settings.unsupported_settings(self.given_settings):
            raise CrawleryError(f"{subject} is not supported: {text}")

    async def add_seed(self, seed: Request, must_wait: Callable[[], bool]) -> None:
        """Schedule a URL that the user gave, or else all that the spider's own `start` gives."""
        if seed.url != OWN_START:
            if not self.close_reason:
                self.engine.crawl(self.requests.from_seed(seed))
            return
        self.engine._start, self._start = self._start, None
        while self.engine._start and not self.close_reason:
            await self.engine._process_start_next()
            await asyncio.sleep(0)
            while must_wait():
                await asyncio.sleep(_POLL_SECONDS)

    def look_for_idleness(self) -> None:
        if self.engine._slot and self.engine.running and not self.close_reason:
            self.engine._slot.nextcall.schedule()

    async def close(self, reason: str) -> None:
        """Close the spider on the driver's behalf. What is still queued stays so."""
        if not self.close_reason:
            self._is_closed_by_driver = True
            await self.engine.close_spider_async(reason=reason)

    async def _close_spider(self, *, reason: str = "cancelled") -> None:
        if not self.close_reason:
            self.closes_early = not self._is_closed_by_driver and self.has_work()
            self.close_reason = reason
            current_visit.set(None)
            await self.driver.before_close()
        elif not self.engine._slot or not self.engine._slot.closing:
            # The first call is still on its way.
            return
        await self._close(reason=reason)

    async def _close_all_pipelines(self) -> None:
        try:
            await self._close_pipelines()
        except Exception as error:
            detail = f"while the pipelines closed: {self.describe(error)}"
            self.has_failed_to_close = True
            self.fail_visit(PageError(Reason.PIPELINE_ERROR, detail), "close_spider")
            raise

    async def visit(self, visit: Visit, request: scrapy.Request) -> None:
        """Take a page's request through the downloader, the callback and the pipelines."""
        while self.engine.paused and not self.close_reason:
            await asyncio.sleep(_POLL_SECONDS)
        if self.close_reason:
            visit.is_open, visit.is_abandoned, visit.error = False, True, Skipped(Reason.SPIDER_CLOSED)
            return
        self.has_visited_page, slot = True, self.engine._slot
        visit.retry_times = request.meta.get("retry_times", 0)
        visit.error = visit.replacement = visit.next_try = None
        current_visit.set(visit)
        self.scheduler.count("dequeued")
        try:
            result = await self._downloaded(visit, request)
            if not visit.is_abandoned:
                await maybe_deferred_to_future(self.engine._handle_downloader_output(result, request))
            if visit.earlier_requests and not visit.logged_answers and visit.next_try is None:
                self._schedule_forgotten(visit)
        finally:
            # A request that waits for its retry is as good as queued, so it does not keep the spider open.
            slot.remove_request(request)
            visit.is_open = False

    def _schedule_forgotten(self, visit: Visit) -> None:
        """A callback that notes its requests in a database makes them only once, and not in a replay."""
        # One that makes other requests instead has been edited, or puts something random in them.
        if not visit.requests.keys() <= visit.earlier_requests.keys():
            return
        for id, (url, extras) in visit.earlier_requests.items():
            if id not in visit.requests and id not in self.scheduler.scheduled_ids:
                request = None
                with suppress(NotSerializable, AttributeError):
                    request = self.requests.restore(QueuedRequest(url, extras))
                if request is None:
                    detail = f"the replay did not request {url} again, and that request could not be stored"
                    visit.fail(PageError(Reason.UNSUPPORTED, detail))
                else:
                    self.engine.crawl(request)

    async def _downloaded(self, visit: Visit, request: scrapy.Request) -> Any:
        try:
            result = await maybe_deferred_to_future(self.engine._download(request))
        except Exception as error:
            visit.fail(self.page_error(error, visit))
            return Failure()
        visit.mark_parsed()
        visit.error = None
        if isinstance(result, scrapy.Request):
            visit.replacement = result
        return result

    def _schedule_request(self, request: scrapy.Request) -> None:
        self._schedule(request)
        # A handler of `request_scheduled`, such as the rule for allowed_domains, has refused it.
        if self.scheduler.last_offered is not request and (visit := open_visit()):
            visit.refused.append((request.url[: self.options.max_url_length], Reason.DECLINED))
        self.scheduler.last_offered = None

    async def _call_spider(self, result: Any, request: scrapy.Request) -> Any:
        if isinstance(result, Failure):
            if visit := open_visit():
                visit.fail(self.page_error(result.value, visit))
            return await self._call(result, request)
        output = await self._call(result, request)
        return self._early_filter.applied_to(output, result) if self._early_filter else output

    def _spider_failed(self, failure: Failure, request: scrapy.Request, response: Any) -> None:
        if not failure.check(CloseSpider) and (visit := open_visit()):
            visit.fail(self.page_error(failure.value, visit))
        self._handle_error(failure, request, response)

    def _note_start_error(self, failure: Failure, response: Any) -> None:
        if response is None:
            self.start_error = failure.value


def _show_scrapys_log() -> None:
    """Libraries are quiet unless their logger has a level, but Scrapy's lines follow --log-level."""
    logging.getLogger("scrapy").setLevel(logging.getLogger("crawler").getEffectiveLevel())
