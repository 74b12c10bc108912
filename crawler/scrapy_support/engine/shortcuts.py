"""Two savings in Scrapy's handling of a callback's output. Neither changes what the user's code can see."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any

import scrapy
from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import signals
from scrapy.core import scraper
from scrapy.crawler import Crawler
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.request import RequestFingerprinter

from crawler.scrapy_support.engine.scheduler import Scheduler, is_plain

_END = object()


class EarlyDuplicateFilter:
    """Most of a page's links are known. This drops them before the middlewares, signals and fingerprints."""

    def __init__(self, crawler: Crawler, scheduler: Scheduler) -> None:
        self._crawler, self._scheduler, settings = crawler, scheduler, crawler.settings
        self._depth_limit = settings.getint("DEPTH_LIMIT")
        self._is_possible = (
            scheduler.has_usual_filter
            and type(crawler.request_fingerprinter) is RequestFingerprinter
            and all(map(_is_scrapys, crawler.engine.scraper.spidermw.middlewares))
            and not (settings.getbool("DUPEFILTER_DEBUG") or settings.getbool("DEPTH_STATS_VERBOSE"))
        )

    def applied_to(self, output: Any, response: scrapy.http.Response) -> Any:
        if (
            not self._is_possible
            or self._is_observed()
            or 0 < self._depth_limit <= response.meta.get("depth", 0)
        ):
            return output
        return self._filtered_async(output) if isinstance(output, AsyncIterator) else self._filtered(output)

    def _is_observed(self) -> bool:
        return any(
            not _is_scrapys(getattr(receiver, "__self__", None))
            for signal in (signals.request_scheduled, signals.request_dropped)
            for receiver in dispatcher.liveReceivers(dispatcher.getAllReceivers(self._crawler, signal))
        )

    def _filtered(self, output: Iterable[Any]) -> Iterator[Any]:
        keeps = self._new_test()
        return (value for value in output if keeps(value))

    def _filtered_async(self, output: AsyncIterator[Any]) -> AsyncIterator[Any]:
        keeps = self._new_test()
        return (value async for value in output if keeps(value))

    def _new_test(self) -> Callable[[Any], bool]:
        seen_urls, is_first = self._scheduler.seen_urls, True

        def keeps(value: Any) -> bool:
            nonlocal is_first
            if not isinstance(value, scrapy.Request):
                return True
            # A page's first request always goes through, so that the stats have the page's depth.
            if is_first or value.dont_filter or value.url not in seen_urls or not is_plain(value):
                is_first = False
                return True
            self._crawler.stats.inc_value("dupefilter/filtered")
            return False

        return keeps


def _is_scrapys(component: object) -> bool:
    return type(component).__module__.startswith("scrapy.")


async def _process_in_parallel(
    outputs: Any, count: int, process: Callable[..., Awaitable[None]], *arguments: Any
) -> None:
    """Do as Scrapy does, which starts `count` tasks for each page however little the page gives."""
    queue: asyncio.Queue[Any] = asyncio.Queue(count * 2)
    tasks: list[asyncio.Task[None]] = []

    async def work() -> None:
        while (output := await queue.get()) is not _END:
            await process(output, *arguments)

    async for output in as_async_generator(outputs):
        if len(tasks) < count:
            tasks.append(asyncio.create_task(work()))
        await queue.put(output)
    for _ in tasks:
        await queue.put(_END)
    if tasks:
        await asyncio.wait(tasks)


def start_tasks_on_demand() -> None:
    scraper._parallel_asyncio = _process_in_parallel  # type: ignore[attr-defined,assignment]
