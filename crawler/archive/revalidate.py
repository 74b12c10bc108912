"""A worker's way to what earlier runs archived. Without it a page is simply fetched whole."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import gevent
from gevent import monkey, threadpool

from crawler.archive.capturing import asking
from crawler.engine.drain import open_store_of
from crawler.errors import CrawleryError
from crawler.frontier.entries import QueuedRequest
from crawler.frontier.runs import Run
from crawler.model.capture import Capture

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 15
_REST_SECONDS = 30


class Recall:
    """Look-ups run on one real thread, since gevent cannot switch away from a database's driver."""

    def __init__(self, store_urls: Sequence[str]) -> None:
        self._store_urls = store_urls
        self._is_green = monkey.is_module_patched("threading")
        self._thread = (threadpool.ThreadPoolExecutor if self._is_green else ThreadPoolExecutor)(1)
        # Both by the store's id.
        self._stores: dict[str, Store] = {}
        self._resting_until: dict[str, float] = {}

    def page_for(self, run: Run, entry: QueuedRequest) -> Capture | None:
        """The newest stored page that a 304 could stand for."""
        # A rendered page depends on all that it loads, of which a 304 says nothing.
        if entry.queue == "render" or entry.request.method != "GET" or self._is_resting(run):
            return None
        try:
            return self._in_thread(lambda: self._look_up(run, entry))
        except TimeoutError:
            self._rest(run, f"the result store gave no answer in {_PATIENCE_SECONDS} s")
        except CrawleryError as error:
            self._rest(run, str(error))
        return None

    def _in_thread(self, call: Callable[[], Capture | None]) -> Capture | None:
        if not self._is_green:
            return self._thread.submit(call).result(_PATIENCE_SECONDS)
        # gevent's `submit` itself waits while the thread is busy.
        with gevent.Timeout(_PATIENCE_SECONDS, TimeoutError):
            return self._thread.submit(call).result()

    def _look_up(self, run: Run, entry: QueuedRequest) -> Capture | None:
        # SQLAlchemy is slow to import.
        from crawler.archive.storage import newest_page

        # Look-ups that queued behind one that failed need not each fail too.
        if self._is_resting(run):
            return None
        request, store_id = entry.request, run.config.store_id
        # Its own headers or key may get a request another page from the same URL.
        same_id = bool(request.headers) or request.key is not None
        try:
            if store_id not in self._stores:
                self._stores[store_id] = open_store_of(run, self._store_urls)
            statuses = run.config.options.parse_status
            return newest_page(self._stores[store_id], run.name, asking(entry), statuses, same_id=same_id)
        except CrawleryError:
            self._resting_until[store_id] = time.monotonic() + _REST_SECONDS
            raise

    def _is_resting(self, run: Run) -> bool:
        return time.monotonic() < self._resting_until.get(run.config.store_id, 0)

    def _rest(self, run: Run, problem: str) -> None:
        self._resting_until[run.config.store_id] = time.monotonic() + _REST_SECONDS
        log.info("Fetching whole pages for now, since %s", problem, extra={"crawl": run.name})

    def close(self) -> None:
        self._thread.shutdown(wait=False)
        for store in list(self._stores.values()):
            store.close()
