"""What Scrapy's engine needs from whatever runs it: a worker, or a reparse."""

from typing import Protocol

import scrapy

from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.visit import Scheduled, Visit


class Driver(Protocol):
    """All of these are called on the event loop."""

    def schedule(self, scheduled: Scheduled) -> None:
        """Take a request that was made outside any visit."""

    def has_queued_requests(self) -> bool: ...

    def has_work(self) -> bool:
        """Whether a request may still come, so that the spider is not idle."""

    async def prepare(self, visit: Visit) -> None:
        """Give a visit what is stored for it, before it begins."""

    async def fetch(self, visit: Visit, request: scrapy.Request) -> Answer: ...

    def end(self, visit: Visit) -> None:
        """Take a visit that has ended, and that no task is waiting for."""

    async def before_close(self) -> None: ...
