"""Scrapy's engine without Redis or a network: over an archive for `reparse`, or over one page for `parse`."""

import asyncio
import builtins
import io
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from queue import Empty, Queue
from typing import Any

import scrapy
from scrapy.settings import BaseSettings

from crawler.engine.worker.dedicated import StoredDownloads
from crawler.errors import CrawleryError
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.crawl_state import LoadedSpider
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.engine.replay import Replay
from crawler.features.scrapy.engine.visit import Scheduled, Visit
from crawler.features.scrapy.settings import SPREAD
from crawler.frontier.protocol import Outcome
from crawler.model.download import Download, Response, Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request
from crawler.options import DEFAULTS, Options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.spider import SpiderOutput

_OFFLINE: dict[str, object] = {"AUTOTHROTTLE_ENABLED": False, "JOBDIR": None, SPREAD: False}
# A look at a spider, or at one page, must not touch the files and databases that its crawls write.
_PREVIEW = _OFFLINE | {
    **dict.fromkeys(("ROBOTSTXT_OBEY", "HTTPCACHE_ENABLED"), False),
    "ITEM_PIPELINES": {},
    "FEEDS": {},
    "FEED_URI": None,
}
_MOST_WAITING_VISITS = 200
_POLL_SECONDS = 0.1


class _StoredDriver:
    """Answers every request from what is stored. Make this on the event loop."""

    def __init__(
        self,
        loaded: LoadedSpider,
        downloads: StoredDownloads,
        options: Options,
        forced: dict[str, object],
    ) -> None:
        self._downloads = downloads
        self.ended: Queue[Visit] = Queue()
        self.crawl = Crawl(loaded, self, options, forced=forced)
        self.crawl.is_starting = True
        self.replay = Replay(self.crawl, lambda: self.ended.qsize() > _MOST_WAITING_VISITS)
        self._seeding: asyncio.Task[None] | None = None

    def begin(self, seeds: Sequence[Request]) -> None:
        self._seeding = asyncio.create_task(self._seed(seeds))

    async def _seed(self, seeds: Sequence[Request]) -> None:
        for seed in seeds:
            await self.crawl.add_seed(seed, lambda: False)
        self.crawl.is_starting = False
        self.crawl.look_for_idleness()

    def schedule(self, scheduled: Scheduled) -> None:
        self.replay.add(scheduled, self._downloads(scheduled.queued)[0])

    def has_queued_requests(self) -> bool:
        return self.replay.is_running and not self.crawl.is_starting

    def has_work(self) -> bool:
        return self.crawl.is_starting or self.replay.has_work

    async def prepare(self, visit: Visit) -> None:
        if visit.kind != "item":
            visit.logged_answers.append(await self.fetch(visit, None))

    async def fetch(self, visit: Visit, request: scrapy.Request | None) -> Answer:
        fetched_at, download = self._downloads(visit.queued)
        return Answer(download, fetched_at or time.time(), is_stored=True)

    def end(self, visit: Visit) -> None:
        for child in visit.take_children():
            self.schedule(child)
        self.ended.put(visit)
        self.crawl.look_for_idleness()

    async def before_close(self) -> None:
        pass


@contextmanager
def _described(loaded: LoadedSpider) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise CrawleryError(loaded.describe(error)) from error


def _driver(
    loaded: LoadedSpider, downloads: StoredDownloads, options: Options, forced: dict[str, object]
) -> _StoredDriver:
    async def make() -> _StoredDriver:
        return _StoredDriver(loaded, downloads, options, forced)

    with _described(loaded):
        return event_loop().run(make())


def crawl(
    loaded: LoadedSpider, seeds: Sequence[Request], downloads: StoredDownloads, options: Options
) -> Iterator[Outcome]:
    driver = _driver(loaded, downloads, options, _OFFLINE)
    driver.crawl.refuse_unsupported()
    running = event_loop().start(driver.crawl.run(lambda: driver.begin(seeds)))
    while not (running.done() and not driver.replay.has_work and driver.ended.empty()):
        with _described(loaded):
            event_loop().raise_exit()
        try:
            visit = driver.ended.get(timeout=_POLL_SECONDS)
        except Empty:
            continue
        outcome = visit.outcome(visit.own_claim())
        yield replace(outcome, record=replace(outcome.record, seconds=None))
    with _described(loaded):
        running.result()
        if error := driver.crawl.start_error or driver.replay.error:
            raise error


@contextmanager
def _without_writing() -> Iterator[None]:
    """A spider may open its output as it is made, which would empty the file of its last crawl."""
    real_open = builtins.open

    def open_for_preview(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        is_written = not isinstance(file, int) and mode[:1] in ("w", "a")
        return real_open(os.devnull if is_written else file, mode, *arguments, **keywords)

    builtins.open = io.open = open_for_preview
    try:
        yield
    finally:
        builtins.open = io.open = real_open


@_without_writing()
def parse(loaded: LoadedSpider, request: Request, page: Page) -> SpiderOutput:
    """What the spider's callback and middlewares make of one page. No pipeline runs."""
    response = Response(page.url, page.status, page.headers, page.body, page.media_type)

    def downloads(queued: QueuedRequest) -> tuple[float, Download]:
        is_the_page = queued.url == request.url
        return 0, Download(response) if is_the_page else Download(error=Skipped(Reason.NOT_ARCHIVED))

    driver = _driver(loaded, downloads, page.options, _PREVIEW)
    visit = Visit(QueuedRequest(request.url))

    async def run() -> None:
        opened: asyncio.Future[None] = asyncio.Future()
        running = asyncio.create_task(driver.crawl.run(lambda: opened.set_result(None)))
        await asyncio.wait([opened, running], return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            running.result()
        await driver.prepare(visit)
        await driver.crawl.visit(visit, driver.crawl.requests.from_seed(request))

    with _described(loaded):
        event_loop().run(run())
    if visit.error:
        raise visit.error
    return SpiderOutput(
        visit.items,
        [child.queued.request for child in visit.children],
        declined=[url for url, _ in visit.refused],
    )


@_without_writing()
def enabled_parts(loaded: LoadedSpider) -> tuple[BaseSettings, list[type]]:
    """A spider's final settings, and the classes of the spider and of the components that are switched on."""

    made = _driver(loaded, lambda _: (0, Download()), DEFAULTS, _PREVIEW).crawl
    managers = (made.engine.downloader.middleware, made.engine.scraper.spidermw, made.crawler.extensions)
    return made.given_settings, [
        loaded.kind,
        *(type(one) for manager in managers for one in manager.middlewares),
    ]
