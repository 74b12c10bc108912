"""Scrapy's crawler and middlewares for one spider, around a small stand-in for Scrapy's engine."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any

import scrapy
from scrapy import signals
from scrapy.addons import AddonManager
from scrapy.core.downloader.middleware import DownloaderMiddlewareManager
from scrapy.core.spidermw import SpiderMiddlewareManager
from scrapy.crawler import Crawler
from scrapy.exceptions import NotSupported
from scrapy.settings import BaseSettings, Settings
from twisted.internet.defer import Deferred, succeed

from crawler.scrapy_support import settings as our_settings
from crawler.scrapy_support.inspection import own_classes


@dataclass
class EngineCalls:
    """What the spider's code has asked of the engine while it worked on one page."""

    requests: list[scrapy.Request] = field(default_factory=list)
    close_reason: str | None = None


engine_calls: ContextVar[EngineCalls | None] = ContextVar("engine_calls", default=None)


class Engine:
    """What `crawler.engine` is. Scrapy's own would need its scheduler and its downloader."""

    running = True

    def __init__(self, crawler: Crawler) -> None:
        self.spider = crawler.spider
        # Requests that were scheduled outside any page, as by a handler of spider_opened. They become seeds.
        self.early_requests: list[scrapy.Request] = []
        # Only the last step sets this, for the pipelines that download files.
        self.find_download: Callable[[scrapy.Request], Any] | None = None
        # `Crawler.get_spider_middleware` and the like look here.
        self.scraper = SimpleNamespace(spidermw=None, itemproc=SimpleNamespace(middlewares=()))
        self.downloader = SimpleNamespace(middleware=None)

    def crawl(self, request: scrapy.Request, spider: object = None) -> None:
        calls = engine_calls.get()
        (calls.requests if calls else self.early_requests).append(request)

    async def download_async(self, request: scrapy.Request) -> Any:
        if not self.find_download:
            raise NotSupported("Crawlery has no engine.download; yield the request from a callback instead")
        return self.find_download(request)

    def download(self, request: scrapy.Request, spider: object = None) -> Deferred[Any]:
        return Deferred.fromCoroutine(self.download_async(request))

    def close_spider(self, spider: object = None, reason: str = "cancelled") -> Deferred[None]:
        if calls := engine_calls.get():
            calls.close_reason = reason
        return succeed(None)

    async def close_spider_async(self, *, reason: str = "cancelled") -> None:
        self.close_spider(reason=reason)


class _Addons(AddonManager):
    """Add-ons are the last to change the settings before Scrapy freezes them, so ours are changed here."""

    given: BaseSettings

    def load_settings(self, settings: Any) -> None:
        super().load_settings(settings)
        self.given = settings.copy()
        our_settings.adapt(settings)


class ScrapyParts:
    """Make this on the event loop. It takes the steps of `Crawler.crawl`, some of which are private there."""

    def __init__(self, kind: type[scrapy.Spider], settings: Settings, arguments: dict[str, str]) -> None:
        self.crawler = crawler = Crawler(kind, settings)
        crawler.addons = addons = _Addons(crawler)
        self.spider = crawler.spider = kind.from_crawler(crawler, **arguments)
        crawler._apply_settings()
        self.given_settings = addons.given
        self.engine = Engine(crawler)
        crawler.engine = self.engine  # type: ignore[assignment]
        self.downloads = self.engine.downloader.middleware = DownloaderMiddlewareManager.from_crawler(crawler)
        self.callbacks = self.engine.scraper.spidermw = SpiderMiddlewareManager.from_crawler(crawler)
        self._is_open = False
        _support_start_requests(self.spider)

    @property
    def user_classes(self) -> list[type]:
        """The classes whose code runs on the workers."""
        parts = (
            self.spider,
            *self.downloads.middlewares,
            *self.callbacks.middlewares,
            *self.crawler.extensions.middlewares,
        )
        return [type(part) for part in parts if own_classes(type(part))]

    async def open(self) -> None:
        """Send the signals that begin a crawl, once in each process that runs any of the spider's work."""
        if not self._is_open:
            self._is_open = self.crawler.crawling = True
            await self.crawler.signals.send_catch_log_async(signals.spider_opened, spider=self.spider)
            await self.crawler.signals.send_catch_log_async(signals.engine_started)


def uses_start_requests(spider: scrapy.Spider) -> bool:
    """Whether it has the older `start_requests`, and no `start` of its own."""
    names = {name for kind in own_classes(type(spider)) for name in vars(kind)}
    return "start_requests" in names and "start" not in names


def _support_start_requests(spider: Any) -> None:
    async def start() -> AsyncIterator[Any]:
        for request in spider.start_requests() or ():
            yield request

    if uses_start_requests(spider):
        spider.start = start
        # An older spider may call `super().start_requests()`, which Scrapy no longer has.
        scrapy.Spider.start_requests = _default_start_requests  # type: ignore[attr-defined]


def _default_start_requests(spider: Any) -> Iterator[scrapy.Request]:
    if hasattr(spider, "sitemap_urls"):
        return (scrapy.Request(url, spider._parse_sitemap) for url in spider.sitemap_urls)
    return map(partial(scrapy.Request, dont_filter=True), spider.start_urls)
