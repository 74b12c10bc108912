"""One page at a time in this process, with no Celery, so that a debugger can stop in a parser."""

import os
import threading
import time
from collections.abc import Sequence
from dataclasses import replace

from crawler.engine.engine import Engine
from crawler.engine.heartbeat import Heartbeat, repeat
from crawler.frontier import workers
from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import PageTask
from crawler.frontier.runs import Run
from crawler.spiders.spider import Spider

_POLL_SECONDS = 0.05


class SerialEngine:
    """A worker for one run, with a list for a broker."""

    def __init__(self, redis: RedisConnection, run: Run, spider: Spider) -> None:
        self._redis = redis
        self._run = run
        self._name = f"serial-{os.urandom(4).hex()}"
        self._engine = Engine(redis, self._name, (), self._send, serial=True)
        self._engine.crawls.adopt(run, spider)
        # Each message, and when its countdown ends.
        self._messages: dict[PageTask, float] = {}
        self._is_open = True
        heartbeat = Heartbeat(self._name, {"serial": 1}, self._held)
        beat = (lambda: heartbeat.beat(redis), lambda: self._is_open)
        self._beats = threading.Thread(target=repeat, args=beat, daemon=True)
        self._beats.start()

    def _send(self, messages: Sequence[PageTask]) -> None:
        self._messages |= dict.fromkeys(messages, 0)

    def _held(self) -> list[tuple[str, int]]:
        return [(message.token, message.attempts) for message in list(self._messages)]

    def step(self) -> None:
        """Work on one page, or wait a moment if none is due."""
        message = self._due()
        if not message:
            self._send(
                workers.release(self._redis, serial=self._run.id, counting_down=len(self._messages))[0]
            )
            message = self._due()
        if not message:
            time.sleep(_POLL_SECONDS)
            return
        result = self._engine.process(message)
        del self._messages[message]
        if result.retry_in is not None:
            self._messages[replace(message, attempts=message.attempts + 1)] = (
                time.monotonic() + result.retry_in
            )

    def _due(self) -> PageTask | None:
        return next((message for message, at in self._messages.items() if at <= time.monotonic()), None)

    def close(self) -> None:
        self._is_open = False
        self._beats.join()
        workers.requeue_unstarted(self._redis, [message.token for message in self._messages])
        workers.remove_dead(self._redis, self._name, crashed=False)
        self._engine.close()
