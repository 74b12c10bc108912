"""Spiders that live in a process's memory for a whole run, and so get worker processes to themselves.

An ordinary spider is a set of functions that any worker calls for any page. One of these drives its own
pages: the engine only hands it the run's tasks. frontier/redis/dedicated.py has what it may ask of Redis.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator

from crawler.engine.worker.engine import DedicatedWork, Engine
from crawler.frontier.protocol import Outcome
from crawler.frontier.redis.runs import Run
from crawler.model.download import Download
from crawler.model.queued_request import QueuedRequest
from crawler.model.request import Request
from crawler.options import Options
from crawler.spiders.spider import Spider

# For a request: when it was once fetched, in seconds since the epoch, and what came of that.
StoredDownloads = Callable[[QueuedRequest], tuple[float, Download]]


class DedicatedSpider(Spider):
    @abstractmethod
    def join(self, engine: Engine, run: Run) -> DedicatedWork:
        """Begin the work. Raises `WorkerNotWanted` if the run has another worker and needs no more."""

    @abstractmethod
    def crawl_offline(
        self, seeds: Iterable[Request], downloads: StoredDownloads, options: Options
    ) -> Iterator[Outcome]:
        """Run a whole crawl in this process over stored responses, and yield each request's outcome."""
