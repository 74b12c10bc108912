"""What a worker keeps about each crawl between pages. All of it is bounded, and can be made again."""

import time
from collections.abc import Sequence
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.frontier import runs
from crawler.frontier.connection import RedisConnection
from crawler.frontier.discovery import Discovery
from crawler.frontier.entries import PageTask
from crawler.frontier.runs import Run
from crawler.http.downloader import HttpDownloader
from crawler.parsing.robots_txt import Robots
from crawler.spiders.loading import find_spider
from crawler.spiders.spider import Spider

_FORGET_AFTER_SECONDS = 300
_ROBOTS_CACHE_BYTES = 4_000_000
_ROBOTS_ENTRY_BYTES = 400


class SpiderUnavailable(CrawleryError):
    """This worker cannot run the crawl's spider, though another might."""


class LoadedCrawl:
    def __init__(self, run: Run, spider: Spider) -> None:
        self.run = run
        self.options = run.config.options
        self.spider = spider
        self.client = HttpDownloader(self.options, run.config.ca_pem)
        self.discovery = Discovery(self.options)
        self.used_at = time.monotonic()
        # How many pages in a row were parsed quickly.
        self.quick_parses = 0
        self.logged_errors: set[str] = set()
        self._robots: dict[str, tuple[Robots, float]] = {}
        self._robots_bytes = 0

    def cached_robots(self, origin: str) -> Robots | None:
        robots, expiry = self._robots.get(origin, (None, 0))
        return robots if expiry > time.time() else None

    def cache_robots(self, origin: str, body: bytes, seconds: float) -> Robots:
        self._robots_bytes += len(body) + _ROBOTS_ENTRY_BYTES
        if self._robots_bytes > _ROBOTS_CACHE_BYTES:
            self._robots, self._robots_bytes = {}, len(body)
        robots = Robots.parse(body, self.options.user_agent)
        self._robots[origin] = robots, time.time() + seconds
        return robots


class Crawls:
    """The crawls that this process has worked on lately, by run."""

    def __init__(self, redis: RedisConnection, spider_folders: Sequence[Path]) -> None:
        self._redis = redis
        self._folders = spider_folders
        self._loaded: dict[str, LoadedCrawl] = {}
        self._generation = redis.generation
        self._unconfirmed: set[str] = set()
        self._problems: dict[str, tuple[str, float]] = {}

    def get(self, message: PageTask) -> LoadedCrawl | None:
        """The message's crawl, or None if it was deleted. Raises SpiderUnavailable."""
        if self._generation != self._redis.generation:
            # Redis may have lost its last writes, and then versions are counted again.
            self._generation, self._unconfirmed = self._redis.generation, set(self._loaded)
        crawl = self._loaded.get(message.run)
        if not crawl or crawl.run.version < message.version or message.run in self._unconfirmed:
            self._unconfirmed.discard(message.run)
            crawl = self._load(message.run)
        if crawl:
            crawl.used_at = time.monotonic()
        return crawl

    def adopt(self, run: Run, spider: Spider) -> LoadedCrawl:
        self._loaded[run.id] = crawl = LoadedCrawl(run, spider)
        return crawl

    def _load(self, run_id: str) -> LoadedCrawl | None:
        self._forget_idle()
        run = runs.load(self._redis, run_id)
        if not run:
            return None
        known = self._loaded.get(run_id)
        if known and known.run.config == run.config:
            known.run = run
            return known
        same_spider = known and known.run.config.spider == run.config.spider
        return self.adopt(run, known.spider if known and same_spider else self._find_spider(run))

    def _find_spider(self, run: Run) -> Spider:
        problem, until = self._problems.pop(run.id, ("", 0))
        if until < time.monotonic():
            try:
                spider = find_spider(run.config.spider, self._folders)
                spider.check(run.config.options)
                return spider
            except CrawleryError as error:
                # Remembered briefly, or a spider that fails to import would be run for every page.
                problem, until = str(error), time.monotonic() + 1
        self._problems[run.id] = problem, until
        raise SpiderUnavailable(problem)

    def _forget_idle(self) -> None:
        for run_id, crawl in list(self._loaded.items()):
            idle = time.monotonic() - crawl.used_at
            if idle > _FORGET_AFTER_SECONDS + crawl.options.timeout:
                self._loaded.pop(run_id, None)
                crawl.client.close()

    def close(self) -> None:
        for crawl in self._loaded.values():
            crawl.client.close()
