"""Keeping worker processes running, and replacing any that dies, stalls or grows too large."""

import logging
import os
import signal
import socket
import tempfile
import threading
import time
from contextlib import suppress

import psutil

from crawler.cluster.broker_config import queue_name
from crawler.cluster.cluster import Cluster
from crawler.cluster.processes import WORKER, start_celery
from crawler.cluster.settings import Pool, WorkerSettings
from crawler.errors import CrawleryError, require_extra
from crawler.frontier import runs, workers

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.1
# Counted in ticks, so that time in which the whole machine stood still is held against nobody.
_SILENT_TICKS = 200
_STARTING_TICKS = 900
_FAILED_STARTS = 5


class Worker:
    """One process. It writes to its lifeline while it is well, and leaves when the lifeline closes."""

    def __init__(self, cluster: Cluster, pool: Pool, lane: str) -> None:
        self.lane = lane
        self.name = f"{lane}-{os.urandom(3).hex()}@{socket.gethostname()}"
        self.has_started = False
        self.is_shutting_down = False
        self._silent_ticks = 0
        self._folder = tempfile.TemporaryDirectory(prefix="crawlery-worker-")
        self._lifeline, theirs = socket.socketpair()
        self._lifeline.setblocking(False)
        kind, concurrency = (
            ("gevent", pool.concurrency) if lane == "fetch" else ("threads", pool.browser_concurrency)
        )
        queue = queue_name(cluster.settings, lane)
        arguments = [*WORKER, kind, str(concurrency), self.name, queue, pool.log_level]
        own = WorkerSettings(
            pool.task_rate, pool.spiders, pool.log_json, self.name, os.getcwd(), theirs.fileno()
        )
        with theirs:
            # In a session of its own, so that Ctrl-C reaches only the command.
            self.process = start_celery(
                cluster,
                arguments,
                self._folder.name,
                own.environment(),
                [theirs.fileno()],
                start_new_session=True,
            )

    def is_stalled(self) -> bool:
        self._silent_ticks += 1
        with suppress(OSError):
            if self._lifeline.recv(65536):
                self._silent_ticks, self.has_started = 0, True
        return self._silent_ticks > (_SILENT_TICKS if self.has_started else _STARTING_TICKS)

    def megabytes(self) -> float:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).memory_info().rss / 1e6
        return 0

    def ask_to_leave(self) -> None:
        self.is_shutting_down = True
        if not self.has_started:
            self.process.kill()
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._lifeline.close()
        self._folder.cleanup()


class Supervisor:
    """Works in a thread of its own, from creation until `close`."""

    def __init__(self, cluster: Cluster, pool: Pool) -> None:
        self._cluster = cluster
        self._pool = pool
        self._workers: list[Worker] = []
        self._wanted = {"fetch": pool.workers, "render": 0}
        self._failed_starts = 0
        self._is_winding_down = False
        self._closed = threading.Event()
        self._error: Exception | None = None
        # Why pages that need a browser cannot be rendered here.
        self.browser_problem: CrawleryError | None = None
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise whatever has made the supervisor give up."""
        if self._error:
            raise self._error

    def wind_down(self) -> None:
        """Wait for the workers to commit the pages they are fetching, and leave."""
        self._is_winding_down = True
        while self._thread.is_alive():
            time.sleep(0.01)

    def close(self) -> None:
        """End the workers now. What they held goes back to the queue."""
        self._closed.set()
        for worker in list(self._workers):
            worker.process.kill()
        # It may be waiting for Redis, in which case the leases will expire by themselves.
        self._thread.join(2)

    def _watch(self) -> None:
        try:
            while not self._closed.is_set() and (self._workers or not self._is_winding_down):
                for worker in list(self._workers):
                    self._look_at(worker)
                if not self._is_winding_down:
                    self._start_missing()
                self._closed.wait(_TICK_SECONDS / 5 if self._is_winding_down else _TICK_SECONDS)
        except Exception as error:
            self._error = error
        finally:
            for worker in list(self._workers):
                with suppress(CrawleryError):
                    self._remove(worker, crashed=False)

    def _look_at(self, worker: Worker) -> None:
        is_stalled, size = worker.is_stalled(), worker.megabytes()
        if (code := worker.process.poll()) is not None:
            if self._closed.is_set():
                return
            if not worker.is_shutting_down:
                log.warning("Worker %s ended with code %d, and is being replaced", worker.name, code)
                self._count_start(worker, code)
            self._remove(worker, crashed=code != 0)
        elif is_stalled or size > self._pool.max_memory_mb:
            trouble = "has stalled" if is_stalled else f"has grown to {size:.0f} MB, past --max-memory-mb"
            log.warning("Worker %s %s, and is being replaced", worker.name, trouble)
            self._remove(worker, crashed=True)
        elif self._is_winding_down and not worker.is_shutting_down:
            worker.ask_to_leave()

    def _count_start(self, worker: Worker, code: int) -> None:
        has_failed = not worker.has_started and code not in (0, -signal.SIGKILL, -signal.SIGTERM)
        self._failed_starts = self._failed_starts + 1 if has_failed else 0
        if self._failed_starts >= _FAILED_STARTS:
            raise CrawleryError("workers keep ending as they start; their own messages are above")

    def _remove(self, worker: Worker, *, crashed: bool) -> None:
        worker.close()
        self._workers.remove(worker)
        workers.remove_dead(self._cluster.redis, worker.name, crashed=crashed)

    def _start_missing(self) -> None:
        may_start_browsers = self._pool.browsers and not self._wanted["render"] and not self.browser_problem
        if may_start_browsers and runs.needs_browser(self._cluster.redis):
            try:
                check_browser()
                self._wanted["render"] = self._pool.browsers
            except CrawleryError as error:
                self.browser_problem = error
        for lane, wanted in self._wanted.items():
            for _ in range(wanted - sum(worker.lane == lane for worker in self._workers)):
                self._workers.append(Worker(self._cluster, self._pool, lane))


def check_browser() -> None:
    require_extra("browser", "playwright", "Rendering pages")
    from crawler.browser.chromium import find_chromium

    find_chromium()
