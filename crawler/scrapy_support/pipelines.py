"""The last step: item pipelines, and the signals that end a crawl. One process runs it over the whole run."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from scrapy import signals
from scrapy.exceptions import DropItem
from scrapy.utils.misc import build_from_crawler, load_object
from twisted.python.failure import Failure

from crawler.errors import CrawleryError
from crawler.options import Options
from crawler.scrapy_support import event_loop, media
from crawler.scrapy_support.engine import ScrapyParts
from crawler.scrapy_support.items import exported
from crawler.scrapy_support.values import ValueCodec
from crawler.wording import pluralize

log = logging.getLogger(__name__)

_PAGES_AT_ONCE = 100
_MAX_ERRORS_SHOWN = 10


class LastStep:
    """Runs the pipelines over what the workers attached to each page's record.

    Such an attachment is a JSON object that may have "items", "stats", "media" and "close_reason".
    """

    def __init__(
        self,
        parts: ScrapyParts,
        values: ValueCodec,
        options: Options,
        describe: Callable[[BaseException], str],
    ) -> None:
        self._parts, self._values, self._options, self._describe = parts, values, options, describe
        self._send = partial(parts.crawler.signals.send_catch_log_async, spider=parts.spider)
        self._dropped = 0
        self._errors: Counter[str] = Counter()

    def run(
        self,
        attachments: Callable[[], Iterable[tuple[int, str]]],
        read_file: Callable[[str], bytes],
        reason: str,
    ) -> Iterator[tuple[int, str]]:
        files: dict[str, list[Any]] = {}
        stats: Any = self._parts.crawler.stats
        event_loop.run(self._parts.open())
        stats.forget_pages()
        for page in (json.loads(text) for _, text in attachments()):
            reason = page.get("close_reason", reason)
            files |= {page["media"][0]: page["media"]} if "media" in page else {}
            stats.apply(self._values.decode(page.get("stats", {})))
        self._parts.engine.find_download = partial(media.find_download, self._parts, files, read_file)
        self._guarded(self._open())
        remaining = iter(attachments())
        while pages := list(islice(remaining, _PAGES_AT_ONCE)):
            yield from event_loop.run(self._process(pages))
        self._guarded(self._close(reason))
        self._report()

    def _guarded(self, work: Any) -> None:
        try:
            event_loop.run(work)
        except Exception as error:
            raise CrawleryError(
                f"a pipeline failed: {self._describe(error)}; "
                "the crawl is kept, so fix that and run the command again"
            ) from error

    async def _open(self) -> None:
        crawler = self._parts.crawler
        self._pipelines = build_from_crawler(load_object(crawler.settings["ITEM_PROCESSOR"]), crawler)
        self._parts.engine.scraper.itemproc = self._pipelines
        await self._pipelines.open_spider_async()

    async def _process(self, pages: list[tuple[int, str]]) -> list[tuple[int, str]]:
        results = []
        for id, text in pages:
            for item in self._values.decode(json.loads(text).get("items", [])):
                try:
                    item = await self._pipelines.process_item_async(item)
                    await self._send(signals.item_scraped, item=item, response=None)
                    results.append((id, exported(item, self._parts.crawler.settings, self._options)))
                except DropItem as error:
                    self._dropped += 1
                    await self._send(signals.item_dropped, item=item, response=None, exception=error)
                except Exception as error:
                    self._errors[self._describe(error)] += 1
                    await self._send(signals.item_error, item=item, response=None, failure=Failure())
        return results

    async def _close(self, reason: str) -> None:
        await self._pipelines.close_spider_async()
        await self._send(signals.spider_closed, reason=reason)
        await self._parts.crawler.signals.send_catch_log_async(signals.engine_stopped)

    def _report(self) -> None:
        if self._dropped:
            log.warning("The pipelines dropped %s", pluralize(self._dropped, "item"))
        for problem, count in self._errors.most_common(_MAX_ERRORS_SHOWN):
            log.warning("%s lost to an error in a pipeline: %s", pluralize(count, "item"), problem)
        if (others := len(self._errors) - _MAX_ERRORS_SHOWN) > 0:
            log.warning(
                "%s were lost in all, to %s",
                pluralize(self._errors.total(), "item"),
                pluralize(others, "further error"),
            )
