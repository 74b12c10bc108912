"""Telling that the result store cannot be used. The notices' own state is in it, so this goes by memory."""

import logging
import socket
import time
from contextlib import suppress

from crawler.errors import CrawleryError
from crawler.frontier.redis import jobs
from crawler.model.delivery import Kind
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service import notices
from crawler.service.jobs.notices import troubles
from crawler.store.jobs import deliveries
from crawler.store.store import Store

log = logging.getLogger(__name__)

# The store may fail on some machines only, so an outage is over once it has failed on none for this long.
QUIET_SECONDS = 30


class StoreOutage:
    def __init__(self, cluster: Cluster, store: Store) -> None:
        self._cluster, self._store = cluster, store
        self._urls: set[str] = set()
        self._began_at: float | None = None
        self._has_told = False
        # Whether Redis has the outage, so that any process can tell of its end.
        self._is_shared = False
        # A store that can only be read never has a success.
        with suppress(StoreError):
            self._read_urls()

    def _read_urls(self) -> None:
        destinations = [one.destination for one in deliveries.of_crawl(self._store, None)]
        self._urls = {one.target for one in destinations if one.kind == Kind.NOTICES}

    def note_success(self) -> None:
        self._read_urls()
        must_tell = self._has_told and not self._is_shared
        with suppress(CrawleryError):
            if self._urls and jobs.end_outage(self._cluster.redis, self._store.id, QUIET_SECONDS):
                must_tell = True
        if must_tell:
            self._tell(notices.notice("success", "Crawlery has recovered: the result store works again", []))
        self._began_at, self._has_told, self._is_shared = None, False, False

    def note_failure(self, error: StoreError) -> None:
        if self._began_at is None:
            self._began_at = time.monotonic()
            log.warning("Schedules and outputs are waiting: %s", error)
        if not self._urls or time.monotonic() - self._began_at < troubles.STALLED_SECONDS:
            return
        # If Redis is down as well, a notice from each machine is better than none.
        is_first = not self._is_shared
        with suppress(CrawleryError):
            is_first = jobs.note_outage(self._cluster.redis, self._store.id)
            self._is_shared = True
        if is_first and not self._has_told:
            self._has_told = True
            details = [f"On {socket.gethostname()}: {error}"]
            self._tell(
                notices.notice("failure", "Crawlery has stalled: the result store cannot be used", details)
            )

    def _tell(self, notice: notices.Notice) -> None:
        for url in self._urls:
            try:
                notices.send(url, notice)
            except CrawleryError as error:
                log.warning("%s", error)
