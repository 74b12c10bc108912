"""Keeping worker processes running, and replacing any that dies, stalls or grows too large."""

import logging
import math
import signal
import threading
import time
from contextlib import suppress

from crawler.errors import CrawleryError
from crawler.frontier.redis import dedicated, runs, workers
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import WorkerOptions
from crawler.runtime.supervision import time_limits
from crawler.runtime.supervision.launcher import discard_unused_launcher
from crawler.runtime.supervision.worker_process import WorkerProcess

log = logging.getLogger(__name__)

_MAX_FAILED_STARTS = 5
# A process gets these signals for what its own code has just done.
_FAULT_SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGTRAP)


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
        self._is_closed = False
        self._woken = threading.Event()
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
        self._woken.set()
        # In some versions of Python, Ctrl-C during `join` marks the thread as ended although it still runs.
        while self._thread.is_alive():
            time.sleep(0.005)

    def close(self) -> None:
        """Kill the workers now, and requeue their requests."""
        self._is_closed = True
        self._woken.set()
        for worker in list(self._workers):
            worker.process.kill()
        # The thread may be waiting for Redis, in which case the leases will expire by themselves.
        self._thread.join(2)

    def _supervise(self) -> None:
        try:
            while not self._is_closed and (self._workers or not self._is_shutting_down):
                for worker in list(self._workers):
                    self._check_worker(worker)
                if not self._is_shutting_down:
                    self._start_dedicated_workers()
                if not (self._is_shutting_down or self._only_dedicated):
                    self._start_missing_workers()
                discard_unused_launcher()
                if self._woken.wait(self._interval):
                    self._woken.clear()
        except Exception as error:
            self._error = error
        finally:
            for worker in list(self._workers):
                with suppress(CrawleryError):
                    self._remove(worker, crashed=False)

    def _check_worker(self, worker: WorkerProcess) -> None:
        worker.read_pings(self._interval)
        if (code := worker.process.poll()) is not None:
            if self._is_closed:
                return
            # A dedicated worker ends by itself once its run has no more use for it.
            worker.is_shutting_down |= worker.run is not None and code == 0
            # Stopping a worker that has yet to be forked also ends those that share its launcher.
            worker.is_shutting_down |= self._is_shutting_down and not worker.has_started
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
        if (missing := wanted - sum(worker.queue == queue for worker in self._workers)) > 0:
            self._workers += WorkerProcess.start_several(missing, self._cluster, self._options, queue, run_id)


def check_browser() -> None:
    # This imports asyncio, which is slow, and most crawls need no browser.
    from crawler.browser.chromium import find_chromium

    find_chromium()
