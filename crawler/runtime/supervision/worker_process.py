"""One worker's process, as its supervisor starts, watches and ends it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import psutil

from crawler.engine.worker.page_table import PageTable, new_table_file
from crawler.runtime.broker.config import queue_name
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import DEFAULT_CONCURRENCY, DEFAULT_POOL_SIZE, WorkerEnvironment, WorkerOptions
from crawler.runtime.supervision import time_limits
from crawler.runtime.supervision.launcher import LaunchedProcess, Order, launching


class WorkerProcess:
    """One worker, as its supervisor sees it. The worker's watchdog has the other end of `socket`."""

    def __init__(self, queue: str, run: str | None) -> None:
        """`run` is the id of the run that it is dedicated to, if any."""
        self.queue, self.run = queue, run
        self.name = f"{queue}-{os.urandom(3).hex()}@{socket.gethostname()}"
        self.has_started = False
        self.is_shutting_down = False
        self.is_reported_frozen = False
        self._silent_seconds = 0.0
        self.process: LaunchedProcess

    @classmethod
    def start_several(
        cls, count: int, cluster: Cluster, options: WorkerOptions, queue: str, run: str | None
    ) -> list["WorkerProcess"]:
        # Playwright does not work under gevent, and a dedicated spider may have threads of its own.
        pool, pool_size, concurrency = "threads", options.browser_concurrency, options.browser_concurrency
        if queue == "fetch":
            pool, pool_size = "gevent", options.concurrency or DEFAULT_POOL_SIZE
            concurrency = options.concurrency or DEFAULT_CONCURRENCY
        elif run:
            pool_size = concurrency = options.concurrency or DEFAULT_CONCURRENCY
        folders = [str(folder) for folder in options.spiders]
        environment = WorkerEnvironment(
            None, options.task_rate, folders, options.log_json, os.getcwd(), concurrency, run=run
        )
        variables, broker_queue = cluster.settings.environment(), queue_name(cluster.settings, queue)
        started = [cls(queue, run) for _ in range(count)]
        with launching(pool) as order_worker:
            for worker in started:
                own = vars(replace(environment, name=worker.name))
                with worker._opening_files() as own_files:
                    files = [*own_files, *cluster.locks]
                    order = Order(own, variables, broker_queue, pool_size, options.log_level, files)
                    worker.process = order_worker(order)
        return started

    @contextmanager
    def _opening_files(self) -> Iterator[tuple[int, int]]:
        """Gives the worker's own ends of the socket and of the page table, and then closes them here."""
        self.socket, other_end = socket.socketpair()
        self.socket.setblocking(False)
        with other_end, open(new_table_file(), "rb", buffering=0) as table_file:
            self.pages = PageTable(table_file.fileno())
            yield other_end.fileno(), table_file.fileno()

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
            pid = self.process.pid
            if pid and (size := psutil.Process(pid).memory_info().rss / 1e6) > max_memory_mb:
                return f"has grown to {size:.0f} MB, past --max-memory-mb"
        return None

    def ask_to_stop(self) -> None:
        self.is_shutting_down = True
        if not self.has_started:
            self.process.kill()
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.socket.close()
        self.pages.close()
