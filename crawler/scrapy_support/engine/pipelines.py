"""Watching each item pass through the pipelines, and keeping them from seeing one that they are done with."""

import json
import logging
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scrapy.exceptions import DropItem
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.python import global_object_name

from crawler.errors import PageError
from crawler.model.request import hash64
from crawler.reasons import Reason
from crawler.scrapy_support.engine.items import digest_of, exported
from crawler.scrapy_support.engine.values import NotSerializable
from crawler.scrapy_support.engine.visit import Verdict, Visit, open_visit
from crawler.spiders.required import missing_field

if TYPE_CHECKING:
    from crawler.scrapy_support.engine.crawl import Crawl

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Passage:
    """One item on its way through the pipelines."""

    visit: Visit
    # Its verdict, but for the result.
    verdict: Verdict
    earlier: Verdict | None
    # The pipelines are not to judge it again. These of them get it all the same, to write it to their files.
    is_settled: bool = False
    writers: Collection[str] = ()


_current_passage: ContextVar[_Passage] = ContextVar("current_passage")


class Pipelines:
    def __init__(self, crawl: "Crawl") -> None:
        self._crawl, scraper = crawl, crawl.engine.scraper
        self._manager = manager = scraper.itemproc
        self._start, scraper.start_itemproc_async = scraper.start_itemproc_async, self._start_item
        self._process, manager.process_item_async = manager.process_item_async, self._process_item
        self.names = [global_object_name(type(pipeline)) for pipeline in manager.middlewares]
        # See `Verdict.closings`.
        self.closings = 0
        # The pipelines that are known to begin a file anew each time that they open, and to add to one.
        self.rewriters: Collection[str] = ()
        self.appenders: Collection[str] = ()
        # The hashes of the items that have passed, if `restore` may be called.
        self.passed: set[int] | None = None
        self._loose_items: Counter[int | None] = Counter()
        self._has_warned_of_none = False

    async def _start_item(self, item: Any, *, response: Any) -> None:
        if visit := open_visit():
            await self._send_through(visit, item, response)
            return
        # Only a replay gives such items in the same order again.
        digest = digest_of(item) if self._crawl.resumes else None
        self._loose_items[digest] += 1
        async with self._crawl.item_visit(
            hash64(f"item {digest} {self._loose_items[digest]}".encode())
        ) as visit:
            await self._send_through(visit, item, response)

    async def _send_through(self, visit: Visit, item: Any, response: Any) -> None:
        digest, body = digest_of(item) if self.names else None, visit.download.response
        if self.names and body and not visit.body_digest:
            visit.body_digest = hash64(body.body)
        verdict = Verdict(visit.item_count, digest, visit.body_digest, self.closings, False, None)
        visit.item_count += 1
        earlier = _take_matching(visit.earlier_verdicts, verdict) if self.names else None
        if earlier and visit.has_announced_items:
            self._keep_earlier(visit, earlier._replace(position=verdict.position))
            return
        is_settled = earlier is not None and earlier.closings < self.closings
        await self._run(_Passage(visit, verdict, earlier, is_settled, self.rewriters), item, response)

    async def _run(self, passage: _Passage, item: Any, response: Any) -> None:
        token = _current_passage.set(passage)
        try:
            await self._start(item, response=response)
        finally:
            _current_passage.reset(token)

    async def restore(self, visit: Visit) -> None:
        """Give the items of a logged page that the spider has skipped, unless it has given equal ones."""
        assert self.passed is not None
        for earlier in visit.earlier_verdicts:
            with suppress(NotSerializable):
                item = None if earlier.is_dropped else self._crawl.values.decode(earlier.result)
                if item is not None and digest_of(item) not in self.passed:
                    # A file that is added to has been rolled back only to where it was at the last closing.
                    writers = [
                        *self.rewriters,
                        *(self.appenders if earlier.closings == self.closings else ()),
                    ]
                    await self._run(_Passage(visit, earlier, earlier, True, writers), item, None)

    async def _process_item(self, item: Any) -> Any:
        if not (passage := _current_passage.get(None)):
            return await self._process(item)
        visit, verdict, earlier = passage.visit, passage.verdict, passage.earlier
        if earlier and passage.is_settled:
            item = self._keep_earlier(visit, earlier._replace(position=verdict.position))
            if earlier.is_dropped:
                raise DropItem(earlier.result)
            await self._write_again(item, passage.writers)
            return item
        try:
            item = await self._process(item)
        except Exception as error:
            # A pipeline that writes to a database may refuse an item just because it has written it before.
            if earlier and not earlier.is_dropped:
                return self._keep_earlier(visit, earlier._replace(position=verdict.position))
            if isinstance(error, DropItem):
                visit.verdicts.append(verdict._replace(is_dropped=True, result=str(error)))
            else:
                visit.fail(PageError(Reason.PIPELINE_ERROR, self._crawl.describe(error)))
            raise
        text = self._keep(visit, item)
        visit.verdicts.append(verdict._replace(result=self._encoded(item, text)))
        return item

    def _keep_earlier(self, visit: Visit, earlier: Verdict) -> Any:
        visit.verdicts.append(earlier)
        if earlier.is_dropped:
            return None
        self._keep(visit, item := self._crawl.values.decode(earlier.result))
        return item

    def _keep(self, visit: Visit, item: Any) -> str | None:
        """Add an item that has passed to the visit's results, and return it as JSON."""
        if item is None:
            if not self._has_warned_of_none:
                self._has_warned_of_none = True
                log.warning("A pipeline's process_item returns nothing, so Crawlery gets no item to store")
            return None
        options = self._crawl.options
        try:
            text = exported(item, self._crawl.crawler.settings, options)
        except PageError as error:
            visit.fail(error)
            return None
        except Exception as error:
            visit.fail(PageError(Reason.PARSER_ERROR, f"an item is not JSON: {self._crawl.describe(error)}"))
            return None
        if options.require and (lack := missing_field([text], options.require)):
            visit.fail(lack)
            return None
        visit.items.append(text)
        if self.passed is not None and (digest := digest_of(item)):
            self.passed.add(digest)
        return text

    def _encoded(self, item: Any, text: str | None) -> Any:
        try:
            return self._crawl.values.encode(item)
        except (NotSerializable, RecursionError):
            return text and self._crawl.values.encode(json.loads(text))

    async def _write_again(self, item: Any, writers: Collection[str]) -> None:
        for name, pipeline in zip(self.names, self._manager.middlewares, strict=True):
            if item is not None and name in writers and (method := getattr(pipeline, "process_item", None)):
                needs_spider = method in self._manager._mw_methods_requiring_spider
                with suppress(DropItem):
                    await ensure_awaitable(method(item, *([self._crawl.spider] if needs_spider else [])))


def _take_matching(verdicts: list[Verdict], new: Verdict) -> Verdict | None:
    """The verdict on an equal item. An item may hold the time, so its place on an equal page counts too."""
    equal = (one for one in verdicts if one.item_digest is not None and one.item_digest == new.item_digest)
    in_place = (one for one in verdicts if (one.position, one.body_digest) == (new.position, new.body_digest))
    if found := next(equal, None) or next(in_place, None):
        verdicts.remove(found)
    return found
