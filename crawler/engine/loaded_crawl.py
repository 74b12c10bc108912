"""What a worker needs in order to work on one run."""

import time
from collections.abc import Sequence

from crawler.engine.downloaders import http_downloader
from crawler.engine.robots_fetching import RobotsFiles, RobotsFrontier
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.frontier import RedisFrontier
from crawler.frontier.redis.runs import Run
from crawler.spiders.spider import Spider


class LoadedCrawl:
    """The frontier, the downloader and the spider that the pipeline uses for one run."""

    def __init__(
        self, redis: RedisConnection, worker: str, run: Run, spider: Spider, store_urls: Sequence[str]
    ) -> None:
        """`store_urls` are where this machine may find the result stores."""
        self.redis, self.worker, self.run, self.store_urls = redis, worker, run, store_urls
        self.options = options = run.config.options
        self.spider = spider
        self.http = http_downloader(options, run.config.ca_pem)
        self.robots = RobotsFiles(redis, run)
        self.frontier = RobotsFrontier(RedisFrontier(redis, run, worker), self.robots, self.http, options)
        self.used_at = time.monotonic()
        # The parser errors that have already been logged as warnings.
        self.logged_errors: set[str] = set()

    def in_scope(self, names: list[str]) -> bool:
        return runs.in_scope(self.redis, self.run, names)
