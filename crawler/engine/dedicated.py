"""Spiders that live in a process's memory for a whole run, and so get worker processes to themselves.

An ordinary spider is a set of functions that any worker calls for any page. One of these drives its own
pages: the engine only hands it the run's tasks. frontier/redis/dedicated.py has what it may ask of Redis.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol

from crawler.engine.pipeline import TaskResult
from crawler.frontier.protocol import Outcome
from crawler.frontier.redis.runs import Run
from crawler.model.download import Download
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.request import Request
from crawler.options import Options
from crawler.spiders.spider import Spider

if TYPE_CHECKING:
    from crawler.engine.engine import Engine

# For a request: when it was once fetched, in seconds since the epoch, and what came of that.
StoredDownloads = Callable[[QueuedRequest], tuple[float, Download]]


class DedicatedWork(Protocol):
    """One process's work on its run. It goes on in the background until the run or the engine stops."""

    # How many tasks it takes at once.
    capacity: int

    @property
    def is_over(self) -> bool: ...

    def process(self, task: PageTask) -> TaskResult:
        """Make one try at the task's request. Any number of threads may call this at once."""


class DedicatedSpider(Spider):
    @abstractmethod
    def join(self, engine: "Engine", run: Run) -> DedicatedWork:
        """Begin the work. Raises `WorkerNotWanted` if the run has another worker and needs no more."""

    @abstractmethod
    def crawl_offline(
        self, seeds: Iterable[Request], downloads: StoredDownloads, options: Options
    ) -> Iterator[Outcome]:
        """Run a whole crawl in this process over stored responses, and yield each request's outcome."""
