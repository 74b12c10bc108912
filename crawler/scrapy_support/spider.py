"""A Scrapy spider as one of ours."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

import scrapy
from scrapy.exceptions import CloseSpider
from twisted.python.failure import Failure
from urllib3 import HTTPHeaderDict

from crawler.errors import CrawleryError, PageError
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.request import Request
from crawler.options import Options, validate_options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.scrapy_support import event_loop, inspection, media, settings
from crawler.scrapy_support.downloading import Download, Downloaded, scrapy_exception, scrapy_response
from crawler.scrapy_support.engine import ScrapyParts, uses_start_requests
from crawler.scrapy_support.event_loop import RunInCaller
from crawler.scrapy_support.pipelines import LastStep
from crawler.scrapy_support.requests import Requests
from crawler.scrapy_support.scraping import START_ITEM_KEY, FailedWithOutput, Scraping, Tools, schedule
from crawler.scrapy_support.stats import Changes, page_changes
from crawler.scrapy_support.values import ValueCodec
from crawler.spiders.spider import Finding, Spider, SpiderOutput, SpiderSource
from crawler.spiders.tracebacks import describe

log = logging.getLogger(__name__)

_LAST_SIGNALS = {"spider_closed", "engine_stopped", "item_scraped", "item_dropped", "item_error"}


class ScrapySpider(Spider):
    """Make this on the event loop."""

    # A SitemapSpider reads sitemaps itself.
    seed_sitemap_kinds = ()

    def __init__(
        self,
        source: SpiderSource,
        parts: ScrapyParts,
        path: Path,
        root: Path,
        modules: Mapping[str, ModuleType],
    ) -> None:
        self._parts, self._root = parts, root
        self._methods = inspection.methods_of(parts.user_classes)
        has_last_step = (
            bool(media.pipeline_classes(parts))
            or hasattr(parts.spider, "closed")
            or inspection.mentions(self._methods, _LAST_SIGNALS | {"close"})
        )
        options = validate_options(
            settings.options_for(parts.crawler.settings), f"{source.name}: its settings"
        )
        super().__init__(replace(source, has_last_step=has_last_step), options)
        self.path: Path = path
        self.has_start = True
        self._item_limit = parts.crawler.settings.getint("CLOSESPIDER_ITEMCOUNT")
        self._items_given = 0
        self._stays_here = False
        self.state_warning = inspection.find_state(self._methods) or (
            "CLOSESPIDER_ITEMCOUNT counts the items" if self._item_limit else None
        )
        self._values = ValueCodec(parts.spider, modules)
        requests = Requests(parts.crawler, self._values)
        self._tools = Tools(
            parts,
            self._values,
            requests,
            media.MediaRequests(parts),
            has_last_step,
            self._describe,
            self._warn_once,
        )
        # What was named before the crawl is not named again.
        self._warned = {finding.subject.partition(" at ")[0] for finding in self.findings()}

    def findings(self) -> list[Finding]:
        parts = self._parts
        found = [
            *settings.findings(parts.given_settings, parts.crawler.settings),
            *inspection.find_unsupported(self._methods),
        ]
        if domains := getattr(parts.spider, "allowed_domains", None):
            found.append(Finding("honoured", "allowed_domains", ", ".join(map(str, domains))))
        if uses_start_requests(parts.spider):
            found.append(
                Finding("honoured", "start_requests", "it gives the seeds, as it did before Scrapy 2.13")
            )
        if self.state_warning:
            found.append(
                Finding(
                    "mapped",
                    self.state_warning,
                    "`run` uses one process; several workers or a restart may change the result",
                )
            )
        return found

    def stay_in_this_process(self) -> None:
        self._values.kept = self._values.kept or {}
        self._stays_here = True

    def has_parser(self, name: str) -> bool:
        return callable(getattr(self._parts.spider, name, None))

    def start(self, arguments: dict[str, str]) -> Iterator[Request]:
        """The spider was given its arguments when it was loaded."""
        if self.state_warning:
            # The first seed is made before the command has said where the spider will run.
            self._values.kept = self._values.kept or {}
        positions = count()
        try:
            results = event_loop.run(self._begin())
            while (batch := event_loop.run(self._next_seeds(results, positions))) is not None:
                yield from batch
        except CloseSpider as error:
            log.warning("%s closed itself while it made its seeds: %s", self.source.name, error.reason)
        except Exception as error:
            raise CrawleryError(self._describe(error)) from error

    async def _begin(self) -> Any:
        await self._parts.open()
        return await self._parts.callbacks.process_start()

    async def _next_seeds(
        self, results: AsyncIterator[Any], positions: Iterator[int]
    ) -> list[Request] | None:
        """None at the end. Besides its next result, the spider may have given requests to `engine.crawl`."""
        made = (
            [value] if (value := await anext(results, StopAsyncIteration)) is not StopAsyncIteration else []
        )
        early, self._parts.engine.early_requests = self._parts.engine.early_requests, []
        requests = [
            one
            if isinstance(one, scrapy.Request)
            else scrapy.Request("data:,", dont_filter=True, meta={START_ITEM_KEY: one})
            for one in (*early, *made)
            if one is not None
        ]
        seeds = [
            schedule(self._tools, request, f"start {next(positions)}", "start()") for request in requests
        ]
        return list(filter(None, seeds)) if made or early else None

    def download(
        self, request: HttpRequest, downloader: Downloader, is_last_try: bool, options: Options
    ) -> Response:
        source, stats = request.source, Changes()
        assert source

        async def run(run_in_caller: RunInCaller) -> Downloaded:
            await self._parts.open()
            page_changes.set(stats)
            return await Download(self._parts, request, downloader, options).run(
                self._to_scrapy(source), is_last_try, run_in_caller
            )

        downloaded = event_loop.run_with_blocking_jobs(run)
        if downloaded.error and isinstance(downloaded.result, Failure) and not downloaded.response:
            raise _DownloadFailed(downloaded, stats)
        # A response that a middleware has made has an empty one to stand for it.
        response = downloaded.response or Response(
            request.url, 200, HTTPHeaderDict(), b"", "application/octet-stream"
        )
        return replace(response, spider_state=(downloaded, stats))

    def _to_scrapy(self, request: Request) -> scrapy.Request:
        try:
            return self._tools.requests.to_scrapy(request)
        except Exception as error:
            raise PageError(
                Reason.PARSER_ERROR, f"the request cannot be made again: {self._describe(error)}"
            ) from error

    def parse(self, request: Request, page: Page) -> SpiderOutput:
        # The inherited method would apply --max-links and referrer policies, where Scrapy has its own.
        return self._parse(request, page)

    def _parse(self, request: Request, page: Page) -> SpiderOutput:
        state: Any = page.spider_state
        if state is None:
            # `crawlery parse` has loaded the page by itself.
            made = self._to_scrapy(request)
            state = Downloaded(made, scrapy_response(made, page.status, page.headers, page.body)), {}
        downloaded, stats = state
        if downloaded.error and isinstance(downloaded.result, Failure):
            # It is to be retried.
            raise downloaded.error
        return self._scrape(request, downloaded, stats, page.options)

    def on_error(self, request: Request, error: PageError, options: Options) -> SpiderOutput:
        if isinstance(error, FailedWithOutput):
            return error.output
        if isinstance(error, _DownloadFailed):
            downloaded, stats = error.downloaded, error.stats
        else:
            # It was not even tried, as when its host is down.
            downloaded, stats = (
                Downloaded(self._to_scrapy(request), Failure(scrapy_exception(error)), error=error),
                {},
            )
        try:
            return self._scrape(request, downloaded, stats, options)
        except FailedWithOutput as failed:
            if failed.reason == Reason.PARSER_ERROR and error.reason != Reason.PARSER_ERROR:
                raise
            return failed.output

    def _scrape(
        self, request: Request, downloaded: Downloaded, stats: Changes, options: Options
    ) -> SpiderOutput:
        async def run() -> SpiderOutput:
            await self._parts.open()
            page_changes.set(stats)
            is_watched = not (self.state_warning or self._stays_here or "state" in self._warned)
            before = inspection.state_of(self._parts.spider) if is_watched else {}
            output = await Scraping(self._tools, request, options, stats).run(downloaded)
            if is_watched:
                self._warn_of_changes(before, request.parser)
            self._items_given += len(output.items)
            return replace(output, closes_run=True) if 0 < self._item_limit <= self._items_given else output

        return event_loop.run(run())

    def _warn_of_changes(self, before: dict[str, object], parser: str) -> None:
        if changed := [
            name
            for name, state in inspection.state_of(self._parts.spider).items()
            if before.get(name) != state
        ]:
            self._warned.add("state")
            log.warning(
                "%s() has changed self.%s; each worker has a state of its own, "
                "so the result may differ unless you give --serial",
                parser,
                changed[0],
            )

    def last_step(
        self,
        attachments: Callable[[], Iterable[tuple[int, str]]],
        read_file: Callable[[str], bytes],
        options: Options,
        reason: str,
    ) -> Iterator[tuple[int, str]]:
        return LastStep(self._parts, self._values, options, self._describe).run(
            attachments, read_file, reason
        )

    def _describe(self, error: BaseException) -> str:
        return describe(error, self.path, project=self._root)

    def _warn_once(self, subject: str, line: str, advice: str) -> None:
        if subject not in self._warned:
            self._warned.add(subject)
            log.warning("%s at %s is not supported: %s", subject, line, advice)


class _DownloadFailed(PageError):
    """No response came, and there will be no further try. It carries what the errback needs."""

    def __init__(self, downloaded: Downloaded, stats: Changes) -> None:
        assert downloaded.error
        super().__init__(downloaded.error.reason, downloaded.error.detail, status=downloaded.error.status)
        self.downloaded, self.stats = downloaded, stats
