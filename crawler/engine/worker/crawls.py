"""What a worker keeps about each crawl between pages. It is a cache, so all of it can be rebuilt."""

import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from crawler.engine.auto_render.memory import RenderMemory
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import AssembledHooks, RunParts, assemble
from crawler.errors import CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.model.queued_request import PageTask
from crawler.spiders.loading import find_spider
from crawler.spiders.spider import Spider

_FORGET_AFTER_SECONDS = 300


class SpiderUnavailable(CrawleryError):
    """This worker cannot run the crawl's spider, though another might."""


class AssembledCrawl(LoadedCrawl):
    @cached_property
    def features(self) -> AssembledHooks:
        return assemble(RunParts(self.spider, self.options, self.in_scope, self))

    @cached_property
    def render_memory(self) -> RenderMemory:
        return RenderMemory(self.redis, self.run.id)


class Crawls:
    """The crawls that this process has worked on lately, by the id of their run."""

    def __init__(
        self, redis: RedisConnection, worker: str, spider_folders: Sequence[Path], store_urls: Sequence[str]
    ) -> None:
        self._redis = redis
        self._worker = worker
        self._folders, self._store_urls = spider_folders, store_urls
        self._loaded: dict[str, AssembledCrawl] = {}
        self._generation = redis.generation
        self._to_reload: set[str] = set()
        # Why a run's spider could not be loaded, and until when that answer is reused.
        self._problems: dict[str, tuple[str, float]] = {}

    def get(self, task: PageTask) -> AssembledCrawl | None:
        """The task's crawl, or None if it was deleted. Raises SpiderUnavailable."""
        if self._generation != self._redis.generation:
            # Redis may have lost its last writes, so version numbers no longer prove a config unchanged.
            self._generation, self._to_reload = self._redis.generation, set(self._loaded)
        crawl = self._loaded.get(task.run)
        if not crawl or crawl.run.version < task.version or task.run in self._to_reload:
            self._to_reload.discard(task.run)
            crawl = self._load(task.run)
        if crawl:
            crawl.used_at = time.monotonic()
        return crawl

    def add(self, run: Run, spider: Spider) -> AssembledCrawl:
        self._loaded[run.id] = crawl = AssembledCrawl(
            self._redis, self._worker, run, spider, self._store_urls
        )
        return crawl

    def _load(self, run_id: str) -> AssembledCrawl | None:
        self._forget_idle()
        run = runs.load(self._redis, run_id)
        if not run:
            return None
        known = self._loaded.get(run_id)
        if known and known.run.config == run.config:
            known.run = run
            return known
        old, new = known and known.run.config, run.config
        same_spider = old and (old.spider, old.spider_reloads) == (new.spider, new.spider_reloads)
        return self.add(run, known.spider if known and same_spider else self._find_spider_unless_missed(run))

    def find_spider(self, run: Run) -> Spider:
        spider = find_spider(run.config.spider, self._folders)
        spider.check(run.config.options)
        return spider

    def _find_spider_unless_missed(self, run: Run) -> Spider:
        problem, until = self._problems.pop(run.id, ("", 0))
        if until < time.monotonic():
            try:
                return self.find_spider(run)
            except CrawleryError as error:
                # The error is kept briefly, or a spider that fails to import would be run for every page.
                problem, until = str(error), time.monotonic() + 1
        self._problems[run.id] = problem, until
        raise SpiderUnavailable(problem)

    def _forget_idle(self) -> None:
        for run_id, crawl in list(self._loaded.items()):
            if time.monotonic() - crawl.used_at > _FORGET_AFTER_SECONDS + crawl.options.timeout:
                self._loaded.pop(run_id, None)
                crawl.http.close()

    def close(self) -> None:
        for crawl in self._loaded.values():
            crawl.http.close()
