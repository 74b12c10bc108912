"""A Scrapy spider as one of ours. It holds only the class: the process that crawls makes the instance."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from scrapy.settings import BaseSettings

from crawler.engine.worker.dedicated import DedicatedSpider, StoredDownloads
from crawler.engine.worker.engine import DedicatedWork, Engine
from crawler.errors import CrawleryError
from crawler.features.scrapy import inspection, offline, settings
from crawler.features.scrapy.engine.crawl_state import LoadedSpider
from crawler.features.scrapy.engine.old_start import uses_start_requests
from crawler.features.scrapy.engine.requests import OWN_START
from crawler.features.scrapy.worker.work import Work
from crawler.frontier.protocol import Outcome
from crawler.frontier.redis.runs import Run
from crawler.model.request import Request
from crawler.options import Options, validate_options
from crawler.parsing.page import Page
from crawler.spiders.spider import Finding, SpiderOutput, SpiderSource


class ScrapySpider(DedicatedSpider):
    def __init__(self, source: SpiderSource, loaded: LoadedSpider, class_settings: BaseSettings) -> None:
        """`class_settings` are the project's and the class's. The instance and add-ons may change them."""
        self._loaded, self._settings = loaded, class_settings
        options = validate_options(settings.options_for(class_settings), f"{source.name}: its settings")
        is_spread = class_settings.getbool(settings.SPREAD)
        super().__init__(replace(source, dedicated_workers="many" if is_spread else "one"), options)
        self.path, self.has_start = loaded.path, True

    def check(self, options: Options) -> None:
        super().check(options)
        problems = (
            *settings.unsupported_options(options),
            *settings.unsupported_settings(self._settings),
            *inspection.find_unsupported([self._loaded.kind], self._loaded.root, {}),
        )
        for _, subject, text in problems:
            raise CrawleryError(f"{self.source.name}: {subject} is not supported: {text}")

    def findings(self) -> list[Finding]:
        given, classes = offline.enabled_parts(self._loaded)
        meta_keys = settings.UNSUPPORTED_META
        if settings.has_playwright(given):
            meta_keys = meta_keys | settings.UNSUPPORTED_PLAYWRIGHT_META
        found = [
            *settings.findings(given),
            *inspection.find_unsupported(classes, self._loaded.root, meta_keys),
        ]
        if uses_start_requests(self._loaded.kind):
            found.append(
                Finding("honoured", "start_requests", "it gives the seeds, as it did before Scrapy 2.13")
            )
        return found

    def has_parser(self, name: str) -> bool:
        return callable(getattr(self._loaded.kind, name, None))

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        """One seed stands for all that the spider's own `start` will give. It already has its arguments."""
        yield Request(OWN_START)

    def join(self, engine: Engine, run: Run) -> DedicatedWork:
        return Work(self._loaded, self, engine, run)

    def crawl_offline(
        self, seeds: Iterable[Request], downloads: StoredDownloads, options: Options
    ) -> Iterator[Outcome]:
        return offline.crawl(self._loaded, list(seeds), downloads, options)

    def parse(self, request: Request, page: Page) -> SpiderOutput:
        # The inherited method would apply --max-links and referrer policies, where Scrapy has its own.
        return self._parse(request, page)

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        return offline.parse(self._loaded, request, page)
