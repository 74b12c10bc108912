"""A crawl in this process, with no Celery: for a debugger, or for a parser that no worker could load."""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from crawler.engine.worker.dedicated import DedicatedSpider
from crawler.engine.worker.engine import Engine
from crawler.engine.worker.heartbeat import Heartbeat, repeat
from crawler.errors import CrawleryError
from crawler.frontier.redis import runs, workers
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.dedicated import WorkerNotWanted
from crawler.frontier.redis.runs import Run
from crawler.model.queued_request import PageTask
from crawler.spiders.spider import Spider

_POLL_SECONDS = 0.05


class SerialEngine:
    """A worker for one run, with a dict in place of a broker."""

    def __init__(
        self,
        redis: RedisConnection,
        run: Run,
        spider: Spider,
        store_urls: Sequence[str] = (),
        threads: int = 1,
    ) -> None:
        """With one thread, pages are processed in the caller's, so that a debugger can stop in a parser."""
        self._threads, self._pool = threads, ThreadPoolExecutor(threads)
        self._started: dict[PageTask, Future[None]] = {}
        self._redis, self._run, self._spider = redis, run, spider
        self._name = f"serial-{os.urandom(4).hex()}"
        self._engine = Engine(redis, self._name, (), self._send, store_urls=store_urls)
        self._engine.is_serial = True
        self._engine.crawls.add(run, spider)
        # Each waiting task, and when it may run.
        self._tasks: dict[PageTask, float] = {}
        self._is_open = True
        heartbeat = Heartbeat(self._name, {"serial": threads}, self._held)
        self._heartbeat_thread = threading.Thread(
            target=repeat, args=(lambda: heartbeat.beat(redis), lambda: self._is_open), daemon=True
        )
        self._heartbeat_thread.start()

    def _send(self, tasks: Sequence[PageTask]) -> None:
        self._tasks |= dict.fromkeys(tasks, 0)

    def _held(self) -> list[workers.HeldLease]:
        return [workers.HeldLease(task.token, task.attempts) for task in list(self._tasks)]

    def step(self) -> None:
        """Work on one page, or start it in a thread. If none is due, wait a moment."""
        for ended in [task for task, future in self._started.items() if future.done()]:
            self._started.pop(ended).result()
        is_ready = self._has_joined()
        if is_ready and not self._due_task():
            # Redis leases a page only if the run has no more than `spare` leases.
            spare = self._threads - 1 + len(self._tasks.copy().keys() - self._started.keys())
            self._send(workers.release(self._redis, serial_run=self._run.id, spare=spare)[0])
        task = self._due_task() if is_ready else None
        if task and self._threads == 1:
            self._process(task)
        elif task:
            self._started[task] = self._pool.submit(self._process, task)
        elif self._started:
            wait(self._started.values(), _POLL_SECONDS, FIRST_COMPLETED)
        else:
            time.sleep(_POLL_SECONDS)

    def _process(self, task: PageTask) -> None:
        result = self._engine.process(task)
        if result.retry_in is not None:
            self._tasks[replace(task, attempts=task.attempts + 1)] = time.monotonic() + result.retry_in
        del self._tasks[task]

    def _has_joined(self) -> bool:
        """For a spider that needs a dedicated worker, this process is that worker."""
        if not isinstance(self._spider, DedicatedSpider):
            return True
        if not (work := self._engine.dedicated):
            # The worker of an earlier command may not have left yet.
            with suppress(WorkerNotWanted):
                self._engine.dedicated = self._spider.join(self._engine, self._run)
        elif work.is_over and runs.is_held_open(self._redis, self._run):
            raise CrawleryError("the spider must start again in a new process; run the same command")
        return work is not None

    def _due_task(self) -> PageTask | None:
        now = time.monotonic()
        due = (task for task, due_at in self._tasks.copy().items() if due_at <= now)
        return next((task for task in due if task not in self._started), None)

    def shut_down(self) -> None:
        """Wait for the pages in flight, and for any work that a dedicated spider still does."""
        self._engine.is_shutting_down = True
        self._pool.shutdown()
        while not self._engine.is_idle:
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._engine.is_shutting_down, self._is_open = True, False
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._heartbeat_thread.join()
        workers.requeue_unstarted(self._redis, [task.token for task in self._tasks.copy()])
        workers.remove_dead(self._redis, self._name, crashed=False)
        self._engine.close()
