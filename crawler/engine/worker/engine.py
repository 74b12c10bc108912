"""Running the pipeline in a worker: find each task's crawl, process its page, and send the child tasks."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from crawler.engine import pipeline
from crawler.engine.auto_render.frontier import RenderedWhenNeeded
from crawler.engine.interpret import outcome_of
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_context import current_page, working_on
from crawler.engine.pipeline import TaskResult
from crawler.engine.rendering import polite_rules
from crawler.engine.sent_forms import FormsSentOnce
from crawler.engine.worker.crawls import Crawls, SpiderUnavailable
from crawler.engine.worker.internal_errors import fail_as_our_bug, is_our_bug, is_out_of_files
from crawler.engine.worker.isolation import CrashIsolation
from crawler.engine.worker.running_pages import RunningPages
from crawler.frontier.protocol import Claim
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.leases import Lease
from crawler.http.failures import local_fault
from crawler.model.download import Download, Downloader, HttpRequest, Response, Skipped
from crawler.model.hot_path import quick_dataclass
from crawler.model.queued_request import PageTask, Send
from crawler.reasons import Reason

if TYPE_CHECKING:
    from crawler.browser.browser import Browser

log = logging.getLogger(__name__)

_MAX_PARSER_WARNINGS = 20


class DedicatedWork(Protocol):
    """A dedicated worker's work. It goes on in the background until its run or the engine stops."""

    # How many tasks it takes at once.
    capacity: int

    @property
    def is_over(self) -> bool: ...

    def process(self, task: PageTask) -> TaskResult:
        """Make one try at the task's request. Any number of threads may call this at once."""


class Engine:
    """Processes tasks from any number of threads or greenlets. It knows the broker only as `send`."""

    def __init__(
        self,
        redis: RedisConnection,
        worker: str,
        spider_folders: Sequence[Path],
        send: Send,
        pages: RunningPages | None = None,
        store_urls: Sequence[str] = (),
    ) -> None:
        """`store_urls` are where this machine may find the result stores."""
        self.redis, self.worker, self.send, self.store_urls = redis, worker, send, store_urls
        self.crawls = Crawls(redis, worker, spider_folders, store_urls)
        self.pages = pages or RunningPages()
        self.isolation = CrashIsolation()
        # Once this is set, the pages in flight finish, and no other starts.
        self.is_shutting_down = False
        # It runs in a command's own process, where a person at a debugger may take any time.
        self.is_serial = False
        # Set if this process is dedicated to one run.
        self.dedicated: DedicatedWork | None = None
        self._browser: Browser | None = None
        self._browser_lock = threading.Lock()

    @property
    def browser(self) -> "Browser":
        # Most workers never render, and need not load asyncio and psutil.
        from crawler.browser.browser import Browser

        # Several threads may ask at once. Without the lock, each would start a Chromium of its own.
        with self._browser_lock:
            self._browser = self._browser or Browser()
            return self._browser

    @property
    def is_idle(self) -> bool:
        """Whether the process could end now without cutting any work short."""
        return self.isolation.is_idle and (not self.dedicated or self.dedicated.is_over)

    def process(self, task: PageTask) -> TaskResult:
        lease = Lease(self.redis, task)
        try:
            return self.dedicated.process(task) if self.dedicated else self._process(task, lease)
        except OSError as error:
            # Any step may need to open a file, if only to import a module.
            if not (is_out_of_files(error) and (fault := local_fault(error))):
                raise
            lease.requeue_after(fault)
            return TaskResult()

    def _process(self, task: PageTask, lease: Lease) -> TaskResult:
        try:
            crawl = self.crawls.get(task)
        except SpiderUnavailable as error:
            lease.requeue(spider_problem=str(error))
            return TaskResult()
        with self.isolation.running(alone=task.alone):
            if not crawl or self.is_shutting_down:
                lease.requeue()
                return TaskResult()
            options = crawl.options
            with working_on(crawl.run.name, task), self.pages.running(task, options.parse_timeout) as page:
                timer = partial(self.pages.parsing, page)
                try:
                    downloader: Downloader = _HttpOrBrowser(self, crawl, lease)
                    frontier, downloader = crawl.features.around(task, crawl.frontier, downloader)
                    if options.renders_when_needed:
                        frontier = RenderedWhenNeeded(frontier, crawl, crawl.render_memory)
                    frontier = FormsSentOnce(frontier, lease)
                    result = pipeline.process(task, frontier, downloader, crawl.spider, options, timer)
                except Exception as error:
                    if not is_our_bug(error):
                        raise
                    result = fail_as_our_bug(lease, error)
                self.send(result.released)
                log_result(crawl, result)
            return result

    def skip_revoked(self, token: str, run: str) -> None:
        """Skip a request whose task a user revoked, as in Flower. After `crawlery stop` it has no lease."""
        lease, error = Lease(self.redis, PageTask(token, run, 0, "")), Skipped(Reason.REVOKED)
        if queued := lease.peek():
            claim = Claim(lease.task, queued, time.time(), error)
            outcome = outcome_of(claim, Download(error=error), "skipped", error.reason)
            lease.commit(outcome.to_commit([]), release=False)

    def close(self) -> None:
        if self._browser:
            self._browser.close()
        self.crawls.close()


@quick_dataclass
class _HttpOrBrowser:
    """One task's downloader: the browser if its request is to be rendered, and plain HTTP otherwise."""

    engine: Engine
    crawl: LoadedCrawl
    lease: Lease

    def fetch(self, request: HttpRequest) -> Response:
        crawl, request = self.crawl, replace(request, wait_for_turn=self.lease.wait_for_turn)
        if not request.render:
            return crawl.http.fetch(request)
        request = replace(request, local_storage=crawl.run.config.local_storage)
        rules = polite_rules(crawl, self.lease, request)
        return self.engine.browser.downloader(crawl.http, crawl.options, rules).fetch(request)


def log_result(crawl: LoadedCrawl, result: TaskResult) -> None:
    if not (outcome := result.outcome):
        return
    about = current_page.get()
    if outcome.should_retry or (outcome.error and outcome.record.location):
        log.info("will be retried after %s", outcome.error, extra=about)
    elif (error := outcome.error) and not isinstance(error, Skipped):
        # A bug in a parser tends to affect every page, so it is a warning only the first time.
        logged = crawl.logged_errors
        is_new_bug = error.reason == Reason.PARSER_ERROR and error.detail not in logged
        if warns := is_new_bug and len(logged) < _MAX_PARSER_WARNINGS:
            logged.add(error.detail)
        log.log(logging.WARNING if warns else logging.INFO, "failed with %s", error, extra=about)
    if result.committed and log.isEnabledFor(logging.DEBUG):
        log.debug("%s", result.summary, extra=about)
