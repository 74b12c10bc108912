"""Crawlery for Python programs: `connect` gives a client, and `crawl` runs one crawl in the background."""

import asyncio
import json
import logging
import os
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from crawler.engine.page_context import current_page
from crawler.errors import CrawleryError, NotFound, UsageError
from crawler.model.delivery import Kind
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import SETTING_VARIABLES, Settings, WorkerOptions
from crawler.service.commands import steering
from crawler.service.definition import Definition, OneOrMore, Text, take_keywords
from crawler.service.destinations import absolute, kind_of
from crawler.service.item_feed import ItemFeed
from crawler.service.observer import Observer
from crawler.service.queries import status
from crawler.service.queries.summary import Summary
from crawler.service.run import run_crawl
from crawler.spiders.function import FunctionSpider

if TYPE_CHECKING:
    from crawler.service.client import Client

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


def connect(
    *,
    redis: str | None = None,
    store: Text | None = None,
    state: Text | None = None,
    broker: str | None = None,
    project: str | None = None,
) -> "Client":
    """A client for the cluster with these settings, or else with those of the environment."""
    # The client imports every command, which `crawl` does not need.
    from crawler.service.client import Client

    return Client(Settings.resolve(redis=redis, store=store, state=state, broker=broker, project=project))


def crawl(
    target: OneOrMore = (),
    *,
    name: str | None = None,
    seeds: OneOrMore = None,
    arguments: Mapping[str, str] | None = None,
    parse: Callable[..., object] | None = None,
    new_run: bool = False,
    serial: bool = False,
    **options: Any,
) -> "Crawl":
    """Start a crawl as `crawlery run` does. Use the result in a `with` or an `async with`."""
    settings = {key: options.pop(key) for key in SETTING_VARIABLES if key in options}
    workers = WorkerOptions(**take_keywords(options, WorkerOptions))
    crawl_name = name or f"temporary-{os.urandom(4).hex()}"
    definition = Definition.of(target, name=crawl_name, seeds=seeds, arguments=arguments, **options)
    for output in definition.outputs:
        if kind_of(output) is Kind.TABLE and not name:
            raise UsageError("a table belongs to the crawl that made it, so give this crawl a name=")
    # The program may change its folder while the crawl runs.
    definition = replace(
        definition,
        outputs=[absolute(output) for output in definition.outputs],
        mirror=definition.mirror and absolute(definition.mirror),
    )
    spider = None if parse is None else FunctionSpider(parse)
    has_outputs = bool(definition.outputs or definition.mirror)
    with ExitStack() as resources:
        if not name:
            settings["state"] = resources.enter_context(tempfile.TemporaryDirectory(prefix="crawlery-"))
        cluster = resources.enter_context(Cluster(Settings.resolve(**settings)))

        def run(observer: Observer) -> Summary:
            return run_crawl(
                cluster,
                definition,
                workers,
                observer,
                new_run=new_run,
                serial=serial,
                spider=spider,
                # Otherwise that is done once the caller has read the run or waited for it.
                marks_files_written=has_outputs,
            )

        started = Crawl(
            crawl_name, cluster, run, resources.pop_all(), is_temporary=not name, has_outputs=has_outputs
        )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return started.__enter__()
    # Waiting here would hold up the event loop, so it is left to the `with`.
    return started


class _Progress(Observer):
    """What the crawl's thread and the caller's tell each other."""

    def __init__(self) -> None:
        self.is_seeded = threading.Event()
        self.has_started = self.must_stop = False
        self.summary: Summary | None = None

    def on_start(self, name: str, run: int, *, is_resumed: bool) -> None:
        self.has_started = True

    def on_seeded(self) -> None:
        self.is_seeded.set()

    def check_for_stop(self) -> None:
        if self.must_stop:
            raise KeyboardInterrupt

    def on_summary(self, summary: Summary) -> None:
        self.summary = summary


class Crawl:
    """A crawl that runs in the background. Leaving its `with` stops it if it has not finished."""

    def __init__(
        self,
        name: str,
        cluster: Cluster,
        run: Callable[[Observer], Summary],
        resources: ExitStack,
        *,
        is_temporary: bool,
        has_outputs: bool,
    ) -> None:
        self.name = name
        self._cluster, self._resources = cluster, resources
        self._is_temporary, self._has_outputs = is_temporary, has_outputs
        self._progress = _Progress()
        self._error: BaseException | None = None
        self._is_closed = self._was_error_raised = self._failed_to_start = False
        self._has_ended = threading.Event()
        threading.Thread(target=self._run_to_end, args=[run], daemon=True).start()

    def _run_to_end(self, run: Callable[[Observer], Summary]) -> None:
        try:
            run(self._progress)
        except BaseException as error:
            self._error, self._failed_to_start = error, not self._progress.is_seeded.is_set()
        self._has_ended.set()
        self._progress.is_seeded.set()

    def __enter__(self) -> Self:
        try:
            self._wait_until_seeded()
        except BaseException as error:
            self.__exit__(error)
            raise
        return self

    def __exit__(self, raised: object = None, *_: object) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        with self._resources:
            self.stop()
            summary = self._progress.summary
            if self._has_outputs and not raised and summary and summary.status.state != "finished":
                log.warning("%s was stopped, so no output was written; wait() lets it finish", self.name)
            settings = self._cluster.settings
            if self._is_temporary and self._progress.has_started and (settings.redis or settings.store):
                # If Redis is what has failed, it has been waited for already.
                with (
                    Cluster(settings, patience=0 if self._error else self._cluster.patience) as cluster,
                    suppress(CrawleryError if self._error else NotFound),
                ):
                    steering.delete(cluster, self.name)
        if not (raised or self._was_error_raised):
            self._raise_if_failed()

    async def __aenter__(self) -> Self:
        try:
            return await asyncio.to_thread(self.__enter__)
        except asyncio.CancelledError as error:
            await self.__aexit__(error)
            raise

    async def __aexit__(self, raised: object = None, *_: object) -> None:
        await asyncio.to_thread(self.__exit__, raised)

    def _wait_until_seeded(self) -> None:
        self._progress.is_seeded.wait()
        if self._failed_to_start:
            self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if self._error:
            self._was_error_raised = True
            raise self._error

    def _mark_files_written(self) -> None:
        """Have the next crawl with this name begin a new run. One with outputs must write them first."""
        if self._progress.summary and not self._has_outputs:
            steering.mark_files_written(self._cluster, self.name, self._progress.summary.status.run)

    def items(self) -> "_Items":
        """The run's items from the first, as they arrive, for a `for` or an `async for`."""
        return _Items(self)

    def __iter__(self) -> "_Items":
        return self.items()

    def __aiter__(self) -> "_Items":
        return self.items()

    def wait(self) -> Summary:
        """Return once the crawl has ended and its outputs are written."""
        self._has_ended.wait()
        if not self._is_closed:
            self._mark_files_written()
        self._raise_if_failed()
        assert self._progress.summary
        return self._progress.summary

    def stats(self) -> dict[str, Any]:
        """The crawl's figures, as `crawlery status NAME --json` prints them."""
        self._wait_until_seeded()
        if summary := self._progress.summary:
            return summary.status.to_dict()
        self._raise_if_failed()
        return status.of_crawl(self._cluster, self.name).to_dict()

    def stop(self) -> None:
        """Stop, and return once the pages in flight have been committed."""
        self._progress.must_stop = True
        # A parse function may call this too, and cannot wait for its own page.
        if current_page.get() is None:
            self._has_ended.wait()


class _Items:
    """An iterator that is also an asynchronous one. An `await` that is cancelled loses no item."""

    def __init__(self, crawl: Crawl) -> None:
        self._crawl = crawl
        self._feed: ItemFeed | None = None
        self._ready: deque[dict[str, Any]] = deque()
        self._lock = threading.Lock()

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        while not self._ready:
            if not self._read_more():
                raise StopIteration
        return self._ready.popleft()

    async def __anext__(self) -> dict[str, Any]:
        while not self._ready:
            if not await asyncio.to_thread(self._read_more):
                raise StopAsyncIteration
        return self._ready.popleft()

    def _read_more(self) -> bool:
        """Returns False once every item has been given."""
        crawl = self._crawl
        if crawl._is_closed:
            raise CrawleryError("this crawl is closed; read its items inside the `with` block")
        crawl._wait_until_seeded()
        with self._lock:
            self._feed = self._feed or ItemFeed(crawl._cluster, crawl._cluster.find(crawl.name))
            has_ended = crawl._has_ended.is_set()
            if (items := self._feed.read(is_running=not has_ended)) is not None:
                self._ready += map(json.loads, items)
            elif not has_ended:
                crawl._has_ended.wait(_POLL_SECONDS)
            elif not self._ready:
                crawl._mark_files_written()
                crawl._raise_if_failed()
                return False
            return True
