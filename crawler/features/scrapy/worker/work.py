"""One process's work on the run of a Scrapy spider, from joining the run to closing the spider.

The event loop runs all of Scrapy's code and the user's. Each task has a thread that fetches and commits.
Three more threads record what no task commits, report to the run, and take the steps in this file.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace

from crawler.engine.pipeline import TaskResult
from crawler.engine.worker.drain import Drainer, open_store_of
from crawler.engine.worker.engine import Engine
from crawler.errors import CrawleryError
from crawler.features.scrapy.engine.crawl_state import LoadedSpider
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.settings import options_for
from crawler.features.scrapy.worker.driver import WorkerDriver
from crawler.features.scrapy.worker.loop_watch import LoopWatch
from crawler.features.scrapy.worker.response_log import ResponseLog, delete_logs
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.features.scrapy.worker.takeover import Takeover
from crawler.features.scrapy.worker.written_files import finish_as_python_would, flush_open_files
from crawler.frontier.redis import runs
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.runs import Run
from crawler.model.queued_request import PageTask
from crawler.model.record import StoreError
from crawler.options import validate_options
from crawler.spiders.spider import Spider

_POLL_SECONDS = 0.05
# The reasons that Scrapy gives when its own limits close a spider.
_BUDGET_REASONS = {"pages": "closespider_pagecount", "time": "closespider_timeout"}


class Work:
    """The `DedicatedWork` of a Scrapy spider. Making it returns once the spider is open, or has failed."""

    _driver: WorkerDriver
    # Scrapy's engine, which runs until the spider has closed.
    _running: Future[None]

    def __init__(self, loaded: LoadedSpider, spider: Spider, engine: Engine, run: Run) -> None:
        self._loaded, self._spider, self._engine = loaded, spider, engine
        self._member = RunMember(engine, run, loaded.describe)
        self._takeover = Takeover(self._member)
        self.capacity = 1
        self._is_open = self._has_closed = self.is_over = False
        self._ready = threading.Event()
        self._member.in_background(self._live)
        self._ready.wait()

    def process(self, task: PageTask) -> TaskResult:
        if self._is_open:
            return self._driver.tasks.process(task)
        Lease(self._engine.redis, task).requeue()
        return TaskResult()

    def _live(self) -> None:
        member = self._member
        try:
            member.guarded(self._crawl)
            member.is_leaving = True
            member.stop_run_if_failed()
            if self._is_open and not member.has_failed:
                member.guarded(self._let_pages_end)
            member.has_given_up = True
            self._leave()
        finally:
            self._takeover.files.stop_watching()
            self.is_over = self._engine.is_shutting_down = True
            self._ready.set()

    def _crawl(self) -> None:
        member, log = self._member, self._takeover.prepare_run()
        if member.must_leave:
            return
        self._open(log)
        driver, watch = self._driver, LoopWatch(self._loaded.root)
        # A spider that has begun to close is left to finish that.
        while not self._running.done() and (driver.crawl.close_reason or not member.must_leave):
            event_loop().raise_exit()
            if driver.replay.error:
                raise driver.replay.error
            if not self._engine.is_serial:
                watch.check(driver.crawl.options.parse_timeout, has_pages=driver.tasks.is_serving)
            self._steer()
            time.sleep(_POLL_SECONDS)
        if self._running.done():
            self._running.result()
            self._after_close()

    def _open(self, log: ResponseLog) -> None:
        async def make_driver() -> WorkerDriver:
            return WorkerDriver(self._loaded, self._spider, self._member, log)

        self._driver = driver = event_loop().run(make_driver())
        driver.crawl.refuse_unsupported()
        self._adopt_settings()
        self._takeover.prepare_spider(driver.crawl, log)
        # Scrapy's limit does not count the pages that are being parsed. A limit of one means a strict order.
        self.capacity = 1 if driver.most_fetches == 1 else 2 * driver.most_fetches
        self._member.in_background(self._keep_recording)
        self._running = event_loop().start(driver.crawl.run(self._on_open))
        self._running.add_done_callback(lambda _: self._on_open())

    def _on_open(self) -> None:
        self._is_open, self._member.report = True, self._driver.report
        self._ready.set()

    def _keep_recording(self) -> None:
        while not self.is_over:
            self._driver.recorder.record_next(_POLL_SECONDS)

    def _adopt_settings(self) -> None:
        """The command knew only the settings of the spider's class. Its instance may have changed them."""
        options = validate_options(options_for(self._driver.crawl.crawler.settings), "the spider's settings")
        if run := runs.load(self._engine.redis, self._member.run.id):
            config = replace(run.config, spider_options=options)
            if config.options != run.config.options:
                runs.put(self._engine.redis, replace(run, config=config), replaces=run.id, start=False)
        self._follow_options()

    def _follow_options(self) -> None:
        if run := runs.load(self._engine.redis, self._member.run.id):
            before, self._member.run = self._member.run, run
            if run.config != before.config:
                self._driver.crawl.options = run.config.options
                self._driver.network.use_options_of(run)

    def _steer(self) -> None:
        """Act on what the last report has shown of the run."""
        driver, crawl, progress = self._driver, self._driver.crawl, self._member.progress
        if progress.version > self._member.run.version:
            self._follow_options()
        is_idle = driver.is_run_idle() and not driver.replay.has_work
        if crawl.close_reason or is_idle:
            driver.tasks.abandon_unserved()
        if not self._is_open or crawl.close_reason:
            return
        if progress.is_closed:
            event_loop().start(crawl.close("shutdown"))
        elif is_idle and progress.queued and progress.spent_budget:
            event_loop().start(crawl.close(_BUDGET_REASONS[progress.spent_budget]))
        else:
            driver.seeds.take_new()
        if is_idle:
            event_loop().call(crawl.look_for_idleness)

    def _after_close(self) -> None:
        driver, crawl = self._driver, self._driver.crawl
        self._close_files()
        self._takeover.files.put_back_others_lines()
        # Pipelines that could not close may have lost any of their items, so a replay gives them all again.
        if not crawl.has_failed_to_close:
            self._takeover.note_closing()
        self._wait_while(lambda: driver.replay.has_work or not driver.recorder.is_empty)
        if crawl.start_error:
            raise CrawleryError(f"the spider's start failed: {crawl.describe(crawl.start_error)}")
        # What is still queued comes as tasks, to be skipped.
        self._wait_while(lambda: crawl.closes_early and not driver.is_run_idle())
        self._has_closed = not self._member.must_leave

    def _wait_while(self, condition: Callable[[], bool]) -> None:
        while condition() and not self._member.must_leave:
            time.sleep(_POLL_SECONDS)

    def _close_files(self) -> None:
        if self._engine.is_serial:
            flush_open_files()
        else:
            finish_as_python_would()

    def _let_pages_end(self) -> None:
        driver, options = self._driver, self._driver.crawl.options
        deadline = time.monotonic() + options.timeout + options.parse_timeout
        while driver.tasks.is_serving and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        # A spider that will be replayed is not closed, so that its pipelines and `closed` finish only once.
        if driver.crawl.resumes and not self._running.done():
            event_loop().start(driver.crawl.close("shutdown"))
            while not self._running.done():
                driver.tasks.abandon_unserved()
                time.sleep(_POLL_SECONDS)
            self._close_files()
        while not (driver.recorder.is_empty or self._member.has_failed) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _leave(self) -> None:
        member = self._member
        member.report_now()
        # The log stays while `retry` or a higher budget may have the spider go on.
        keeps_log = not self._has_closed or bool(member.progress.failed or member.progress.queued)
        member.leave(self._takeover.state_on_leaving(keeps_log=keeps_log), has_closed=self._has_closed)
        if self._has_closed and not self._driver.crawl.resumes:
            with suppress(StoreError), closing(open_store_of(member.run, self._engine.store_urls)) as store:
                Drainer(self._engine.redis, store=store).flush(member.run.id)
                delete_logs(store, member.run, keeps_own=keeps_log)
        if self._is_open:
            self._driver.network.close()
