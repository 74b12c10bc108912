"""How a worker finds the pages that earlier runs archived. If the store fails, pages are fetched whole."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import gevent
from gevent import monkey, threadpool

from crawler.engine.worker.drain import open_store_of
from crawler.errors import CrawleryError
from crawler.frontier.redis.runs import Run
from crawler.model.capture import Capture
from crawler.model.queued_request import QueuedRequest

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 15
_PAUSE_AFTER_ERROR_SECONDS = 30


class ArchiveLookup:
    """Look-ups run on one OS thread, since gevent cannot switch away from a database's driver."""

    def __init__(self, store_urls: Sequence[str]) -> None:
        self._store_urls = store_urls
        self._under_gevent = monkey.is_module_patched("threading")
        self._thread = (threadpool.ThreadPoolExecutor if self._under_gevent else ThreadPoolExecutor)(1)
        # Both of these are keyed by the store's id.
        self._stores: dict[str, Store] = {}
        self._paused_until: dict[str, float] = {}

    def newest_page(self, run: Run, queued: QueuedRequest) -> Capture | None:
        """The newest stored response to this request, which is reused if the site answers 304."""
        # A 304 for a rendered page would not show whether the scripts and data that it loads have changed.
        if queued.is_rendered or queued.request.method != "GET" or self._is_paused(run):
            return None
        try:
            return self._in_thread(lambda: self._look_up(run, queued))
        except TimeoutError:
            self._pause(run, f"the result store gave no answer in {_TIMEOUT_SECONDS} s")
        except CrawleryError as error:
            self._pause(run, str(error))
        return None

    def _in_thread(self, call: Callable[[], Capture | None]) -> Capture | None:
        if not self._under_gevent:
            return self._thread.submit(call).result(_TIMEOUT_SECONDS)
        # gevent's `submit` itself waits while the thread is busy.
        with gevent.Timeout(_TIMEOUT_SECONDS, TimeoutError):
            return self._thread.submit(call).result()

    def _look_up(self, run: Run, queued: QueuedRequest) -> Capture | None:
        # SQLAlchemy is slow to import.
        from crawler.features.archive.storage import newest_page

        # Look-ups that queued behind one that failed need not each fail too.
        if self._is_paused(run):
            return None
        store_id, identity = run.config.store_id, run.config.identity_rules
        try:
            if store_id not in self._stores:
                self._stores[store_id] = open_store_of(run, self._store_urls)
            statuses = run.config.options.parse_status
            return newest_page(self._stores[store_id], run.name, queued, statuses, identity)
        except CrawleryError:
            self._paused_until[store_id] = time.monotonic() + _PAUSE_AFTER_ERROR_SECONDS
            raise

    def _is_paused(self, run: Run) -> bool:
        return time.monotonic() < self._paused_until.get(run.config.store_id, 0)

    def _pause(self, run: Run, problem: str) -> None:
        self._paused_until[run.config.store_id] = time.monotonic() + _PAUSE_AFTER_ERROR_SECONDS
        log.info("Fetching whole pages for now, since %s", problem, extra={"crawl": run.name})
