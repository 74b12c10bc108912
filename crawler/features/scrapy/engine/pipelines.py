"""Taking each item through the pipelines, and keeping what comes out.

An item with no history simply goes through them. For one that has a history, each pipeline is in one of these
positions:

    It has not seen the item, or failed on it.   It gets the item.
    It saw it, but was then interrupted.         It gets it again, since what it wrote may have been lost.
                                                 It is passed over if an earlier pipeline now refuses the
                                                 item, and that shows the item to be in its database.
    It saw it, and has since closed.             It is passed over, and its earlier answer counts. If it has
                                                 begun empty, it also gets the item, to fill up again.
    It saw it in this very process.              It is passed over.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem
from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.python import global_object_name

from crawler.errors import PageError
from crawler.features.scrapy.engine.crawl_state import CrawlState
from crawler.features.scrapy.engine.item_history import ItemHistory, Step, take_matching
from crawler.features.scrapy.engine.items import digest_of, exported, json_line
from crawler.features.scrapy.engine.pipeline_kinds import (
    depends_on_database,
    empties_its_table,
    filters_in_memory,
    known_to_have_item,
    writes_only_to_database,
)
from crawler.features.scrapy.engine.values import NotSerializable
from crawler.features.scrapy.engine.visit import Visit, open_visit
from crawler.model.request import hash64
from crawler.reasons import Reason
from crawler.spiders.required import missing_field

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _CurrentItem:
    visit: Visit
    # Its history so far, the one that it had before, and its latest form, encoded.
    history: ItemHistory
    earlier: ItemHistory | None
    encoded: Any
    # One of its files could not be downloaded.
    lacks_file: bool = False
    # The pipelines that wrote it to a database before an interruption.
    written_by: Collection[str] = ()


_current_item: ContextVar[_CurrentItem] = ContextVar("current_item")


class Pipelines:
    def __init__(self, crawl: CrawlState) -> None:
        self._crawl, scraper = crawl, crawl.engine.scraper
        manager = scraper.itemproc
        self._start, scraper.start_itemproc_async = scraper.start_itemproc_async, self._start_item
        self._process, manager.process_item_async = manager.process_item_async, self._process_item
        pipelines = [one for one in manager.middlewares if hasattr(one, "process_item")]
        self.by_name = {global_object_name(type(pipeline)): pipeline for pipeline in pipelines}
        manager.methods["process_item"] = [
            self._watched(pipeline, pipeline.process_item in manager._mw_methods_requiring_spider)
            for pipeline in pipelines
        ]
        # See `Step.closings`.
        self.closings = 0
        # The pipelines that are known to begin a file anew each time that they open.
        self.file_rewriters: Collection[str] = ()
        # Those that have removed a file as they opened in this process.
        self.file_removers: Collection[str] = ()
        # The digests of the items that the spider has given, if `restore` may be called.
        self.given: set[int] | None = None
        self._loose_items: Counter[int | None] = Counter()
        self._has_warned_of_none = False

    @cached_property
    def _filters(self) -> set[str]:
        return {name for name, pipeline in self.by_name.items() if filters_in_memory(pipeline)}

    @cached_property
    def _begin_empty(self) -> set[str]:
        emptying = {name for name, pipeline in self.by_name.items() if empties_its_table(pipeline)}
        in_database = {name for name, pipeline in self.by_name.items() if writes_only_to_database(pipeline)}
        return {*emptying, *self._filters, *self.file_removers, *set(self.file_rewriters) - in_database}

    @cached_property
    def _remember_items(self) -> set[str]:
        """The pipelines that may make something else of an item when they see it again."""
        kinds = self.by_name.items()
        return {name for name, one in kinds if isinstance(one, MediaPipeline) or depends_on_database(one)}

    @cached_property
    def _writers_by_refuser(self) -> dict[str, set[str]]:
        return {name: known_to_have_item(self.by_name, name) - self._begin_empty for name in self.by_name}

    async def _start_item(self, item: Any, *, response: Any) -> None:
        if visit := open_visit():
            await self._start_in(visit, item, response)
            return
        # Only a replay gives such items in the same order again.
        digest = digest_of(item) if self._crawl.resumes else None
        self._loose_items[digest] += 1
        id = hash64(f"item {digest} {self._loose_items[digest]}".encode())
        async with self._crawl.item_visit(id) as visit:
            await self._start_in(visit, item, response)

    async def _start_in(self, visit: Visit, item: Any, response: Any) -> None:
        digest = digest_of(item) if self.by_name or self.given is not None else None
        if self.given is not None and digest is not None:
            self.given.add(digest)
        history = ItemHistory(digest, _place_of(item, visit) if self.by_name else 0, self._encoded(item))
        earlier = take_matching(visit.earlier_histories, history) if self.by_name else None
        await self._send_through(_CurrentItem(visit, history, earlier, history.item), item, response)

    async def restore(self, visit: Visit) -> None:
        """Give the items of a logged page that the spider has skipped, unless it has given equal ones."""
        assert self.given is not None
        for earlier in visit.earlier_histories:
            with suppress(NotSerializable):
                item = self._crawl.values.decode(earlier.item)
                if item is not None and not earlier.was_dropped and digest_of(item) not in self.given:
                    history = ItemHistory(earlier.digest, earlier.place, earlier.item)
                    await self._send_through(_CurrentItem(visit, history, earlier, earlier.item), item, None)

    async def _send_through(self, current: _CurrentItem, item: Any, response: Any) -> None:
        current.visit.histories.append(current.history)
        token = _current_item.set(current)
        try:
            if current.earlier and current.earlier.has_ended and current.visit.is_in_same_process:
                # The signals for this item have been sent too.
                with suppress(DropItem):
                    await self._process_item(item)
            else:
                await self._start(item, response=response)
        finally:
            _current_item.reset(token)

    async def _process_item(self, item: Any) -> Any:
        if not (current := _current_item.get(None)):
            return await self._process(item)
        # The filters can be recognised only while they are still empty.
        _ = self._filters
        try:
            item = await self._process(item)
        except DropItem:
            current.history.has_ended = True
            raise
        except Exception as error:
            current.visit.fail(PageError(Reason.PIPELINE_ERROR, self._crawl.describe(error)))
            raise
        current.history.has_ended = True
        self._keep(current.visit, item)
        return item

    def _watched(self, pipeline: Any, needs_spider: bool) -> Callable[[Any], Any]:
        name = global_object_name(type(pipeline))

        if isinstance(pipeline, MediaPipeline):
            _watch_downloads(pipeline)

        async def call(item: Any) -> Any:
            arguments = (item, self._crawl.spider) if needs_spider else (item,)
            return await ensure_awaitable(pipeline.process_item(*arguments))

        async def process_item(item: Any) -> Any:
            current = _current_item.get(None)
            return await (self._take_step(current, name, call, item) if current else call(item))

        return process_item

    async def _take_step(
        self, current: _CurrentItem, name: str, call: Callable[[Any], Any], item: Any
    ) -> Any:
        earlier = current.earlier.steps.get(name) if current.earlier else None
        if earlier and current.visit.is_in_same_process:
            return self._repeat(earlier, current, name, item)
        if earlier and earlier.closings < self.closings:
            if name in self._begin_empty:
                with suppress(DropItem):
                    await call(item)
            return self._repeat(earlier, current, name, item)
        if earlier and name in current.written_by:
            return self._repeat(earlier, current, name, item)
        try:
            item = await call(item)
        except Exception as error:
            # A pipeline that writes to a database may refuse an item just because it has written it before.
            if earlier and earlier.drop_reason is None and name not in self._filters:
                if isinstance(error, DropItem):
                    current.written_by = self._writers_by_refuser[name]
                return self._repeat(earlier, current, name, item)
            if isinstance(error, DropItem):
                current.history.steps[name] = Step(self.closings, [], str(error))
            raise
        # A pipeline now finds its files up to date or its row there, where an unbroken run calls them new.
        if earlier and name in self._remember_items:
            return self._repeat(earlier, current, name, item)
        before, current.encoded = current.encoded, self._encoded(item)
        if current.lacks_file:
            # Without a step, a replay has the pipeline ask for the file again.
            current.lacks_file = False
            return item
        current.history.steps[name] = Step(
            self.closings, [] if current.encoded == before else [current.encoded]
        )
        return item

    def _repeat(self, earlier: Step, current: _CurrentItem, name: str, item: Any) -> Any:
        current.history.steps[name] = earlier
        if earlier.drop_reason is not None:
            raise DropItem(earlier.drop_reason)
        if not earlier.output:
            return item
        [current.encoded] = earlier.output
        return self._crawl.values.decode(current.encoded)

    def _encoded(self, item: Any) -> Any:
        """An item whose values cannot all keep their types is kept as its JSON, or failing that, as None."""
        with suppress(NotSerializable, RecursionError):
            return self._crawl.values.encode(item)
        with suppress(Exception):
            return self._crawl.values.encode(json.loads(json_line(item)))
        return None

    def _keep(self, visit: Visit, item: Any) -> None:
        """Add an item that has passed the pipelines to the visit's results."""
        if item is None:
            if not self._has_warned_of_none:
                self._has_warned_of_none = True
                log.warning("A pipeline's process_item returns nothing, so Crawlery gets no item to store")
            return
        options = self._crawl.options
        try:
            text = exported(item, self._crawl.crawler.settings, options)
            if options.require and (
                lack := missing_field([text], options.require, visit.queued.request.parser)
            ):
                raise lack
            visit.items.append(text)
        except PageError as error:
            visit.fail(error)
        except Exception as error:
            visit.fail(PageError(Reason.PARSER_ERROR, f"an item is not JSON: {self._crawl.describe(error)}"))


def _watch_downloads(pipeline: Any) -> None:
    item_completed = pipeline.item_completed

    def note_failures(results: list[tuple[bool, Any]], *arguments: Any) -> Any:
        if current := _current_item.get(None):
            current.lacks_file = not all(succeeded for succeeded, _ in results)
        return item_completed(results, *arguments)

    pipeline.item_completed = note_failures


def _place_of(item: Any, visit: Visit) -> int:
    fields = list(ItemAdapter(item)) if ItemAdapter.is_item(item) else None
    return hash64(ascii((visit.body_digest, len(visit.histories), fields)).encode())
