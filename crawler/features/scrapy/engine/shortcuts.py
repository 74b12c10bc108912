"""Savings in what Scrapy does for each link of a page. None changes a request, an item or a stat."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

import scrapy
from pydispatch import dispatcher  # type: ignore[import-untyped]
from scrapy import signals
from scrapy.core import scraper
from scrapy.crawler import Crawler
from scrapy.http import request as request_module
from scrapy.http.response import text as text_response
from scrapy.statscollectors import StatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.request import RequestFingerprinter
from scrapy.utils.trackref import object_ref
from w3lib.url import safe_url_string

from crawler.features.scrapy.engine.scheduler import Scheduler, is_plain

_END = object()
# Sites repeat their links on every page, so the work on this many is kept. Longer ones are rare.
_CACHED_LINKS, _LONGEST_CACHED_LINK = 32_768, 500
# A link that has a host or a path from the root, and one whose path is relative.
_FROM_ROOT = re.compile(r"(?:https?:/)?/\w", re.ASCII)
_FROM_FOLDER = re.compile(r"[\w.][\w.%-]*(?:[/?#]|\Z)", re.ASCII)
_ORIGIN_AND_FOLDER = re.compile(r"(https?://[\w.:-]+/)([^?#]*/)?", re.ASCII)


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
        seen_urls, count, is_first = self._scheduler.seen_urls, self._crawler.stats.inc_value, True

        def keeps(value: Any) -> bool:
            nonlocal is_first
            if not isinstance(value, scrapy.Request):
                return True
            # A page's first request always goes through, so that the stats have the page's depth.
            if is_first or value.dont_filter or value.url not in seen_urls or not is_plain(value):
                is_first = False
                return True
            count("dupefilter/filtered")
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


_cached_join = lru_cache(_CACHED_LINKS)(urljoin)
_cached_safe_url = lru_cache(_CACHED_LINKS)(safe_url_string)
_parts_of_base = lru_cache(64)(_ORIGIN_AND_FOLDER.match)


def join_url(base: str, link: str) -> str:
    """`urljoin`, cached by the part of the base that matters to the link, which other pages share."""
    if type(link) is str and len(link) <= _LONGEST_CACHED_LINK and (parts := _parts_of_base(base)):
        if _FROM_ROOT.match(link):
            return str(_cached_join(parts[1], link))
        if _FROM_FOLDER.match(link):
            return str(_cached_join(parts[0], link))
    return urljoin(base, link)


def _safe_url(url: str, encoding: str) -> str:
    return (_cached_safe_url if len(url) <= _LONGEST_CACHED_LINK else safe_url_string)(url, encoding)


def patch_scrapy(*, tracks_objects: bool) -> None:
    """These hold for the whole process."""
    scraper._parallel_asyncio = _process_in_parallel  # type: ignore[attr-defined,assignment]
    text_response.urljoin = join_url  # type: ignore[attr-defined,assignment]
    request_module.safe_url_string = _safe_url  # type: ignore[attr-defined,assignment]
    # The stats would wrap each method, only to warn of an old argument.
    StatsCollector.__getattribute__ = object.__getattribute__  # type: ignore[method-assign]
    # Scrapy notes each live request and selector, for its telnet console and for MEMDEBUG_ENABLED.
    if not tracks_objects:
        object_ref.__new__ = staticmethod(lambda kind, *_, **__: object.__new__(kind))  # type: ignore[assignment]
