"""A crawl in this process, with no Celery.

`--serial` works on one page at a time, so that a debugger can stop in a parser. A spider that keeps state in
memory works on several, in threads.
"""

import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from crawler.engine.engine import Engine, Feature
from crawler.engine.heartbeat import Heartbeat, repeat
from crawler.frontier.redis import workers
from crawler.frontier.redis.connection import RedisConnection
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
        features: Sequence[Feature],
        pages_at_once: int = 1,
    ) -> None:
        self._redis = redis
        self._run = run
        self._name = f"serial-{os.urandom(4).hex()}"
        self._engine = Engine(redis, self._name, (), self._send, features)
        self._engine.crawls.add(run, spider)
        # Each waiting task, and when it may run.
        self._tasks: dict[PageTask, float] = {}
        self._pages_at_once = pages_at_once
        self._threads = ThreadPoolExecutor(pages_at_once)
        self._running: dict[PageTask, Future[None]] = {}
        self._page_ended = threading.Event()
        self._is_open = True
        heartbeat = Heartbeat(self._name, {"serial": 1}, self._held)
        self._heartbeat_thread = threading.Thread(
            target=repeat, args=(lambda: heartbeat.beat(redis), lambda: self._is_open), daemon=True
        )
        self._heartbeat_thread.start()

    def _send(self, tasks: Sequence[PageTask]) -> None:
        self._tasks |= dict.fromkeys(tasks, 0)

    def _held(self) -> list[workers.HeldLease]:
        return [workers.HeldLease(task.token, task.attempts) for task in list(self._tasks)]

    def step(self) -> None:
        """Work on one page, or start one in a thread. If none is due, wait a moment."""
        for running in [running for running in self._running.values() if running.done()]:
            running.result()
        self._running = {
            task: running
            for task, running in self._running.items()
            if not running.done() or running.exception()
        }
        if not self._due_task() and len(self._running) < self._pages_at_once:
            # Redis leases one page at a time to such a run, not counting this many.
            extra = len(self._tasks.copy().keys() - self._running.keys()) + self._pages_at_once - 1
            self._send(workers.release(self._redis, serial_run=self._run.id, retrying=extra)[0])
        if len(self._running) >= self._pages_at_once or not (task := self._due_task()):
            self._page_ended.wait(_POLL_SECONDS)
            self._page_ended.clear()
        elif self._pages_at_once == 1:
            self._process(task)
        else:
            self._running[task] = self._threads.submit(self._process, task)
            self._running[task].add_done_callback(lambda _: self._page_ended.set())

    def _process(self, task: PageTask) -> None:
        result = self._engine.process(task)
        if result.retry_in is not None:
            self._tasks[replace(task, attempts=task.attempts + 1)] = time.monotonic() + result.retry_in
        del self._tasks[task]

    def _due_task(self) -> PageTask | None:
        now = time.monotonic()
        return next(
            (
                task
                for task, due_at in self._tasks.copy().items()
                if due_at <= now and task not in self._running
            ),
            None,
        )

    def finish_pages(self) -> None:
        self._threads.shutdown()

    def close(self) -> None:
        self._is_open = False
        self._heartbeat_thread.join()
        workers.requeue_unstarted(self._redis, [task.token for task in self._tasks.copy()])
        workers.remove_dead(self._redis, self._name, crashed=False)
        self._engine.close()
