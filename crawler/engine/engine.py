"""What one process needs to work on pages. Each message becomes a visit."""

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.engine import endings
from crawler.engine.crawls import Crawls, SpiderUnavailable
from crawler.engine.endings import Ending
from crawler.engine.isolation import CrashIsolation, ParseTimer
from crawler.engine.turns import PutBack
from crawler.engine.visit import PUT_BACK, Result, Visit
from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import PageTask, Send
from crawler.frontier.leases import Lease
from crawler.model.record import Commit

if TYPE_CHECKING:
    from crawler.archive.revalidate import Recall
    from crawler.browser.browser import Browser


class Engine:
    """Works on messages, from any number of threads or greenlets. It knows the broker only as `send`."""

    def __init__(
        self,
        redis: RedisConnection,
        worker: str,
        spider_folders: Sequence[Path],
        send: Send,
        *,
        serial: bool = False,
        store_urls: Sequence[str] = (),
    ) -> None:
        self.redis = redis
        self.worker = worker
        self.send = send
        self.serial = serial
        self._store_urls = store_urls
        self.crawls = Crawls(redis, spider_folders)
        self.parses = ParseTimer()
        self.isolation = CrashIsolation()
        # Set when the worker is shutting down: pages in flight finish, and no other starts.
        self.is_shutting_down = False

    @cached_property
    def browser(self) -> "Browser":
        from crawler.browser.browser import Browser

        return Browser()

    @cached_property
    def recall(self) -> "Recall":
        from crawler.archive.revalidate import Recall

        return Recall(self._store_urls)

    def process(self, message: PageTask) -> Result:
        lease = Lease(self.redis, message)
        try:
            crawl = self.crawls.get(message)
        except SpiderUnavailable as error:
            lease.park(spider_problem=str(error))
            return PUT_BACK
        if not crawl:
            lease.park()
            return PUT_BACK
        with self.isolation.entered(alone=message.alone):
            if self.is_shutting_down:
                lease.park()
                return PUT_BACK
            try:
                return Visit(self, crawl, lease).run()
            except PutBack:
                return PUT_BACK

    def skip_revoked(self, token: str, run: str) -> None:
        """End a request whose task was revoked by hand. One revoked by `stop` has lost its lease already."""
        lease = Lease(self.redis, PageTask(token, run, 0, ""))
        if entry := lease.entry():
            record = endings.record_of(entry, Ending("skipped", "revoked"), entry.attempts, time.time())
            lease.commit(Commit(0, record), release=False)

    def close(self) -> None:
        if "browser" in vars(self):
            self.browser.close()
        if "recall" in vars(self):
            self.recall.close()
        self.crawls.close()
