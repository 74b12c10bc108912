"""The first items that a crawl would give. Nothing is stored."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from crawler.engine.auto_render.signs import find_render_sign
from crawler.engine.pipeline import process_all
from crawler.errors import UsageError
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Outcome
from crawler.model.queued_request import PageTask
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.parsing.recognising.login_pages import is_login_page
from crawler.reasons import Reason
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import CrawlRequest, definition_for
from crawler.service.callers.keys import Caller
from crawler.service.console.values import read_item
from crawler.service.definition import Definition
from crawler.service.plan import make_plan
from crawler.service.saved_definition import SavedDefinition
from crawler.service.scraping.polite_loader import FetchLimits, PoliteLoader
from crawler.spiders.confinement import confined
from crawler.spiders.loading import load_spider
from crawler.spiders.spider import Spider

_ENOUGH_ITEMS, _MAX_ITEMS, _MAX_REQUESTS, _SECONDS = 5, 10, 30, 20
# These only add requests and copies, and change no item.
_LEFT_OUT = {
    "audit": False,
    "assets": False,
    "archive": False,
    "sitemaps": False,
    "max_pages": None,
    "retries": 0,
}


@dataclass
class Preview:
    items: list[dict[str, Any]] = field(default_factory=list)
    pages: int = 0
    # Whether a page that the crawl starts from only asks to log in.
    meets_login: bool = False
    # The requests that failed or were skipped.
    problems: list[Record] = field(default_factory=list)


def preview(backend: Backend, caller: Caller, request: CrawlRequest) -> Preview:
    saved = definition_for(backend, caller, "preview", replace(request, outputs=(), notify=()))
    if spider := saved.stored_spider():
        return _preview(backend, spider, saved)
    if saved.spider.kind not in ("python", "spec"):
        raise UsageError("this spider's pipelines may store what it finds, so it has no preview")
    # The server must not keep a spider's modules, nor end with one that crashes.
    call = partial(_preview_of_file, backend.cluster.settings.for_child(), backend.given_options, saved)
    return confined(call, 3 * _SECONDS, reuses_child=False)


def _preview_of_file(settings: Settings, server_options: dict[str, Any], saved: SavedDefinition) -> Preview:
    os.chdir(saved.folder)
    with Backend(settings, server_options, WorkerOptions()) as backend:
        return _preview(backend, load_spider(saved.spider_target or ""), saved)


def _preview(backend: Backend, spider: Spider, saved: SavedDefinition) -> Preview:
    [seeding], options = saved.seedings, saved.options | _LEFT_OUT
    given = Definition(arguments=seeding.arguments, options=options, name="preview", urls=seeding.urls)
    seeds = list(islice(make_plan(given, spider).seeds, _MAX_REQUESTS))
    result = Preview()
    for outcome in islice(_Crawler(backend, spider, options).crawl(seeds), _MAX_REQUESTS):
        record = outcome.record
        result.items += map(read_item, outcome.output.items[: _MAX_ITEMS - len(result.items)])
        result.pages += record.outcome == "done" and record.reason != Reason.REDIRECT
        if outcome.page and not outcome.queued.depth:
            result.meets_login |= is_login_page(outcome.page)
        if record.outcome != "done" and record.reason != Reason.NO_HTTPS:
            result.problems.append(record)
        if len(result.items) >= _ENOUGH_ITEMS:
            break
    return result


class _Crawler(PoliteLoader):
    """It runs a real crawl's pipeline, so it keeps to the scope and leaves action links alone."""

    def __init__(self, backend: Backend, spider: Spider, options: dict[str, Any]) -> None:
        super().__init__(backend.scraper, spider, options, FetchLimits(_SECONDS))

    def crawl(self, seeds: list[Request]) -> Iterator[Outcome]:
        if not seeds:
            return
        frontier = MemoryFrontier(seeds, self.options)
        with self._downloader(
            frontier, self.options, max(seeds, key=lambda seed: bool(seed.credentials))
        ) as downloader:
            tasks = self._tasks(frontier)
            for outcome in process_all(
                tasks, frontier, downloader, self.spider, self.options, self._features
            ):
                if outcome.page and not outcome.queued.depth and self._needs_browser(outcome):
                    self.options = replace(self.options, render=True)
                    yield from self.crawl(seeds)
                    return
                yield outcome

    def _tasks(self, frontier: MemoryFrontier) -> Iterator[PageTask]:
        while due := list(islice(frontier.tasks(), 500)):
            # A menu's links come first on a page, but those to products and articles have longer URLs.
            if self.options.extract:
                due.sort(key=lambda task: -len(task.url.partition("?")[0]))
            for task in due:
                if self.seconds_left < 1:
                    return
                yield task

    def _needs_browser(self, outcome: Outcome) -> bool:
        output = outcome.output if self.spider.looks_for_values(self.options) else None
        sign = (
            find_render_sign(outcome.page, output)
            if outcome.page and self.options.renders_when_needed
            else None
        )
        return bool(sign and (sign.is_shell or not (outcome.output.items or outcome.output.requests)))
