"""`--serial`: one page at a time in this process, with no Celery, so that a debugger can stop in a parser."""

import os
import threading
import time
from collections.abc import Sequence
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

    def __init__(self, redis: RedisConnection, run: Run, spider: Spider, features: Sequence[Feature]) -> None:
        self._redis = redis
        self._run = run
        self._name = f"serial-{os.urandom(4).hex()}"
        self._engine = Engine(redis, self._name, (), self._send, features)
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
        """Work on one page, or wait a moment if none is due."""
        if not self._due_task():
            self._send(workers.release(self._redis, serial_run=self._run.id, retrying=len(self._tasks))[0])
        if not (task := self._due_task()):
            time.sleep(_POLL_SECONDS)
            return
        result = self._engine.process(task)
        del self._tasks[task]
        if result.retry_in is not None:
            self._tasks[replace(task, attempts=task.attempts + 1)] = time.monotonic() + result.retry_in

    def _due_task(self) -> PageTask | None:
        return next((task for task, due_at in self._tasks.items() if due_at <= time.monotonic()), None)

    def close(self) -> None:
        self._is_open = False
        self._heartbeat_thread.join()
        workers.requeue_unstarted(self._redis, [task.token for task in self._tasks])
        workers.remove_dead(self._redis, self._name, crashed=False)
        self._engine.close()
