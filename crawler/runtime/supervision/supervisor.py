"""Keeping worker processes running, and replacing any that dies, stalls or grows too large."""

import logging
import math
import os
import signal
import socket
import threading
import time
from contextlib import suppress

import psutil

from crawler.engine.worker.page_table import PageTable, new_table_file
from crawler.errors import CrawleryError
from crawler.frontier.redis import dedicated, runs, workers
from crawler.runtime.broker.config import queue_name
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import DEFAULT_CONCURRENCY, DEFAULT_POOL_SIZE, WorkerEnvironment, WorkerOptions
from crawler.runtime.supervision import time_limits
from crawler.runtime.supervision.processes import PACKAGES_FOLDER, CeleryProcess

log = logging.getLogger(__name__)

_WORKER_SCRIPT = str(PACKAGES_FOLDER / "tasks" / "celery_worker.py")
_MAX_FAILED_STARTS = 5
# A process gets these signals for what its own code has just done.
_FAULT_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)


class WorkerProcess(CeleryProcess):
    """One worker, as its supervisor sees it. The worker's watchdog has the other end of the socket."""

    def __init__(self, cluster: Cluster, options: WorkerOptions, queue: str, run: str | None = None) -> None:
        """`run` is the id of the run that it is dedicated to, if any."""
        self.queue, self.run = queue, run
        self.name = f"{queue}-{os.urandom(3).hex()}@{socket.gethostname()}"
        self.has_started = False
        self.is_shutting_down = False
        self.is_reported_frozen = False
        self._silent_seconds = 0.0
        # Playwright does not work under gevent, and a dedicated spider may have threads of its own.
        pool, pool_size, concurrency = "threads", options.browser_concurrency, options.browser_concurrency
        if queue == "fetch":
            pool, pool_size = "gevent", options.concurrency or DEFAULT_POOL_SIZE
            concurrency = options.concurrency or DEFAULT_CONCURRENCY
        elif run:
            pool_size = concurrency = options.concurrency or DEFAULT_CONCURRENCY
        broker_queue = queue_name(cluster.settings, queue)
        arguments = [pool, str(pool_size), self.name, broker_queue, options.log_level]
        folders = [str(folder) for folder in options.spiders]
        table_file = new_table_file()
        self.pages = PageTable(table_file)
        environment = WorkerEnvironment(
            self.name, options.task_rate, folders, options.log_json, os.getcwd(), concurrency, table_file, run
        )
        command = [_WORKER_SCRIPT, "worker", *arguments]
        try:
            super().__init__(cluster, command, environment.variables(), [table_file])
        finally:
            os.close(table_file)

    @property
    def is_frozen(self) -> bool:
        return self.has_started and self._silent_seconds > time_limits.FROZEN_WORKER

    def read_pings(self, interval: float) -> None:
        # Adding up intervals, in place of reading a clock, leaves out the time that the machine was asleep.
        self._silent_seconds += interval
        with suppress(OSError):
            if self.socket.recv(65536):
                self._silent_seconds, self.has_started = 0, True

    def reason_to_replace(self, max_memory_mb: int) -> str | None:
        limit = time_limits.SILENT_WORKER_AT_SHUTDOWN if self.is_shutting_down else time_limits.SILENT_WORKER
        if self._silent_seconds > (limit if self.has_started else time_limits.SILENT_WORKER_AT_STARTUP):
            return "has stalled"
        with suppress(psutil.Error):
            if (size := psutil.Process(self.process.pid).memory_info().rss / 1e6) > max_memory_mb:
                return f"has grown to {size:.0f} MB, past --max-memory-mb"
        return None

    def ask_to_stop(self) -> None:
        self.is_shutting_down = True
        if not self.has_started:
            self.process.kill()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)


class Supervisor:
    """Starts and watches the workers from a thread of its own, until `close`."""

    def __init__(
        self,
        cluster: Cluster,
        options: WorkerOptions,
        crawl: str | None = None,
        *,
        only_dedicated: bool = False,
    ) -> None:
        """A command that drives one `crawl` names it, and starts dedicated workers for no other."""
        cluster.redis.refuse_eviction()
        self._crawl, self._only_dedicated = crawl, only_dedicated
        self._cluster = cluster
        self._options = options
        self._workers: list[WorkerProcess] = []
        self._wanted_by_queue = {"fetch": options.worker_count, "render": 0}
        self._failed_starts = 0
        self._is_shutting_down = False
        self._interval = time_limits.SUPERVISOR_INTERVAL
        self._closed = threading.Event()
        self._error: Exception | None = None
        # Why pages that need a browser cannot be rendered on this machine.
        self.browser_problem: CrawleryError | None = None
        self._thread = threading.Thread(target=self._supervise, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise the error that made the supervisor give up, if there is one."""
        if self._error:
            raise self._error

    def keep_running(self) -> None:
        """Return only by an error or by Ctrl-C. Meanwhile, an outage of Redis of any length is waited out."""
        self._cluster.redis.timeout, logged_problem = math.inf, None
        try:
            while True:
                self.check()
                if self.browser_problem is not logged_problem:
                    logged_problem = self.browser_problem
                    log.warning("%s", logged_problem)
                time.sleep(0.2)
        finally:
            self._cluster.redis.timeout = 0

    def shut_down(self) -> None:
        """Ask the workers to stop, and wait until they have committed their pages in flight."""
        self._is_shutting_down = True
        self._interval = time_limits.SUPERVISOR_INTERVAL_AT_SHUTDOWN
        # In some versions of Python, Ctrl-C during `join` marks the thread as ended although it still runs.
        while self._thread.is_alive():
            time.sleep(0.01)

    def close(self) -> None:
        """Kill the workers now, and requeue their requests."""
        self._closed.set()
        for worker in list(self._workers):
            worker.process.kill()
        # The thread may be waiting for Redis, in which case the leases will expire by themselves.
        self._thread.join(2)

    def _supervise(self) -> None:
        try:
            while not self._closed.is_set() and (self._workers or not self._is_shutting_down):
                for worker in list(self._workers):
                    self._check_worker(worker)
                if not self._is_shutting_down:
                    self._start_dedicated_workers()
                if not (self._is_shutting_down or self._only_dedicated):
                    self._start_missing_workers()
                self._closed.wait(self._interval)
        except Exception as error:
            self._error = error
        finally:
            for worker in list(self._workers):
                with suppress(CrawleryError):
                    self._remove(worker, crashed=False)

    def _check_worker(self, worker: WorkerProcess) -> None:
        worker.read_pings(self._interval)
        if (code := worker.process.poll()) is not None:
            if self._closed.is_set():
                return
            # A dedicated worker ends by itself once its run has no more use for it.
            worker.is_shutting_down |= worker.run is not None and code == 0
            if not worker.is_shutting_down:
                log.warning("Worker %s ended with code %d, and is being replaced", worker.name, code)
                self._count_failed_starts(worker, code)
            # A parser may call os._exit(0), so even that code can mean a crash.
            if crashed := code != 0 or not worker.is_shutting_down:
                self._report_crash(worker, ended_by_own_code=code >= 0 or -code in _FAULT_SIGNALS)
            self._remove(worker, crashed=crashed)
        elif problem := worker.reason_to_replace(self._options.max_memory_mb):
            log.warning("Worker %s %s, and is being replaced", worker.name, problem)
            self._report_crash(worker, ended_by_own_code=worker.is_frozen)
            self._remove(worker, crashed=True)
        elif self._is_shutting_down and not worker.is_shutting_down:
            worker.ask_to_stop()
        elif worker.is_frozen != worker.is_reported_frozen:
            # Other workers will soon take over its pages, and must know which of them to charge.
            worker.is_reported_frozen = worker.is_frozen
            blamed = worker.pages.blame(ended_by_own_code=True) if worker.is_frozen else {}
            workers.report_crash(self._cluster.redis, worker.name, blamed)

    def _report_crash(self, worker: WorkerProcess, *, ended_by_own_code: bool) -> None:
        blamed = worker.pages.blame(ended_by_own_code=ended_by_own_code)
        workers.report_crash(self._cluster.redis, worker.name, blamed)

    def _count_failed_starts(self, worker: WorkerProcess, code: int) -> None:
        has_failed = not worker.has_started and code not in (0, -signal.SIGKILL, -signal.SIGTERM)
        self._failed_starts = self._failed_starts + 1 if has_failed else 0
        if self._failed_starts >= _MAX_FAILED_STARTS:
            raise CrawleryError("workers keep ending as they start; their own messages are above")

    def _remove(self, worker: WorkerProcess, *, crashed: bool) -> None:
        worker.close()
        worker.pages.close()
        self._workers.remove(worker)
        workers.remove_dead(self._cluster.redis, worker.name, crashed=crashed)
        if worker.run:
            self._clean_up_after(worker, worker.run)

    def _clean_up_after(self, worker: WorkerProcess, run_id: str) -> None:
        dedicated.Membership(self._cluster.redis, run_id, worker.name).remove()
        run = runs.load(self._cluster.redis, run_id)
        is_over = not run or run.state == "finished" or (run.state == "stopped" and self._crawl)
        # The embedded Redis is of no use to others, and asking it would make the command import Celery.
        if is_over and (self._cluster.settings.redis or self._cluster.settings.broker):
            self._cluster.broker.delete_queue(worker.queue)

    def _start_dedicated_workers(self) -> None:
        for run_id, crawl, is_spread in dedicated.runs_needing_workers(self._cluster.redis):
            if self._crawl in (None, crawl):
                wanted = self._options.worker_count if is_spread else min(self._options.worker_count, 1)
                self._start_workers(dedicated.own_queue(run_id), wanted, run_id)

    def _start_missing_workers(self) -> None:
        # Browser workers are costly, so they start only once a crawl needs them.
        browsers = self._options.browsers
        may_start_browsers = browsers and not self._wanted_by_queue["render"] and not self.browser_problem
        if may_start_browsers and runs.needs_browser(self._cluster.redis):
            try:
                check_browser()
                self._wanted_by_queue["render"] = browsers
            except CrawleryError as error:
                self.browser_problem = error
        for queue, wanted in self._wanted_by_queue.items():
            self._start_workers(queue, wanted)

    def _start_workers(self, queue: str, wanted: int, run_id: str | None = None) -> None:
        for _ in range(wanted - sum(worker.queue == queue for worker in self._workers)):
            self._workers.append(WorkerProcess(self._cluster, self._options, queue, run_id))


def check_browser() -> None:
    # This imports asyncio, which is slow, and most crawls need no browser.
    from crawler.browser.chromium import find_chromium

    find_chromium()
