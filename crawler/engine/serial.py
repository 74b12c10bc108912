"""A crawl in this process, with no Celery and one page at a time, so that a debugger can stop in a parser."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from crawler.engine.dedicated import DedicatedSpider
from crawler.engine.engine import Engine, Feature
from crawler.engine.heartbeat import Heartbeat, repeat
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
        features: Sequence[Feature],
        store_urls: Sequence[str] = (),
    ) -> None:
        self._redis, self._run, self._spider = redis, run, spider
        self._name = f"serial-{os.urandom(4).hex()}"
        self._engine = Engine(redis, self._name, (), self._send, features, store_urls=store_urls)
        self._engine.is_serial = True
        self._engine.crawls.add(run, spider)
        # Each waiting task, and when it may run.
        self._tasks: dict[PageTask, float] = {}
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
        """Work on one page. If none is due, wait a moment."""
        is_ready = self._has_joined()
        if is_ready and not self._due_task():
            # Redis leases one page at a time to such a run, not counting those that await a retry.
            self._send(workers.release(self._redis, serial_run=self._run.id, retrying=len(self._tasks))[0])
        if not (is_ready and (task := self._due_task())):
            time.sleep(_POLL_SECONDS)
            return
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
        return next((task for task, due_at in self._tasks.copy().items() if due_at <= now), None)

    def shut_down(self) -> None:
        """Wait for any work that a dedicated spider still does in the background."""
        self._engine.is_shutting_down = True
        while not self._engine.is_idle:
            time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._engine.is_shutting_down, self._is_open = True, False
        self._heartbeat_thread.join()
        workers.requeue_unstarted(self._redis, [task.token for task in self._tasks.copy()])
        workers.remove_dead(self._redis, self._name, crashed=False)
        self._engine.close()
