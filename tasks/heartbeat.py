"""The bootstep that runs the engine's heartbeat inside a Celery worker."""

import _thread
import gc
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

from celery import bootsteps, signals
from celery.worker import state
from gevent import monkey

from crawler.cluster.broker_config import TASK, queue_name
from crawler.cluster.embedded import EmbeddedRedis
from crawler.engine.drain import Drainer
from crawler.engine.heartbeat import Heartbeat, repeat
from crawler.errors import CrawleryError
from crawler.frontier import workers
from crawler.frontier.connection import RedisConnection, shown_url
from tasks.application import app
from tasks.process import NAME, SETTINGS, WORKER, broker, engine
from tasks.watchdog import Watchdog

log = logging.getLogger(__name__)
_STARTED_IN = os.getcwd()


class Held:
    """The tasks that this worker has received and not finished, whose leases it must renew."""

    def __init__(self) -> None:
        self._requests: dict[int, Any] = {}

    def add(self, request: Any, **_: object) -> None:
        if request.name == TASK:
            self._requests[id(request)] = request

    def tokens(self) -> list[tuple[str, int]]:
        held = []
        for key, request in self._requests.copy().items():
            # A message is acknowledged once its task has started or been revoked.
            if request.acknowledged and request not in state.active_requests:
                self._requests.pop(key, None)
            else:
                held.append((request.id, request.args[3]))
        return held

    def drop_unstarted(self) -> list[str]:
        unstarted = {
            key: request for key, request in self._requests.copy().items() if not request.acknowledged
        }
        for key in unstarted:
            self._requests.pop(key, None)
        return [request.id for request in unstarted.values()]


held = Held()
signals.task_received.connect(held.add)


def in_real_thread(step: Callable[[], float]) -> None:
    """Repeat a step where gevent's event loop neither waits for it nor holds it up."""
    start = monkey.get_original("_thread", "start_new_thread") if is_green() else _thread.start_new_thread
    start(repeat, (step, lambda: True))


def is_green() -> bool:
    return bool(monkey.is_module_patched("socket"))


class HeartbeatStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery starts this again on each new connection to the broker; its threads run until the exit."""

    requires = ("celery.worker.consumer.tasks:Tasks",)
    _heartbeat: Heartbeat | None = None

    def start(self, consumer: Any) -> None:
        if self._heartbeat:
            self._heartbeat.lost_broker = None
            # Celery forgot these with the old connection.
            workers.requeue_unstarted(engine().redis, held.drop_unstarted())
            return
        queues = {queue.name for queue in consumer.task_consumer.queues}
        lanes = [lane for lane in ("fetch", "render") if queue_name(SETTINGS, lane) in queues]
        capacity = consumer.pool.num_processes or 1
        self._heartbeat = heartbeat = Heartbeat(NAME, dict.fromkeys(lanes, capacity), held.tokens)
        # Celery has done its importing, and a spider may open files by relative paths.
        go_home()
        redis = engine().redis
        for_beats, drainer = redis.clone(), Drainer(redis.clone(), [SETTINGS.store_url])
        in_real_thread(lambda: self._beat(heartbeat, for_beats))
        in_real_thread(drainer.drain_all)
        watchdog.heartbeat = heartbeat
        dispatch = (
            lambda: heartbeat.dispatch(redis, broker().send, broker().is_empty),
            lambda: not engine().is_shutting_down,
        )
        threading.Thread(target=repeat, args=dispatch, daemon=True).start()
        # What start-up made stays for good, and need not be looked at by each collection. A page makes
        # more objects than Python's default threshold, and nearly all go without the collector's help.
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()

    def _beat(self, heartbeat: Heartbeat, redis: RedisConnection) -> float:
        if engine().is_shutting_down:
            heartbeat.capacity = {}
        return heartbeat.beat(redis)

    def stop(self, consumer: Any) -> None:
        if self._heartbeat and SETTINGS.broker and not engine().is_shutting_down:
            self._heartbeat.lost_broker = shown_url(SETTINGS.broker)

    def shutdown(self, consumer: Any) -> None:
        leave()


def go_home() -> None:
    """Leave the empty folder that a supervisor started this worker in. It may not live to remove it."""
    if WORKER.home:
        with suppress(OSError):
            os.chdir(WORKER.home)
            os.rmdir(_STARTED_IN)


def leave() -> None:
    """Take no more work, and give back what has not started. This may run in any thread."""
    engine().is_shutting_down = True
    go_home()
    redis = RedisConnection(SETTINGS.redis_url, SETTINGS.project, timeout=0)
    with suppress(CrawleryError):
        workers.leave(redis, NAME)
        workers.requeue_unstarted(redis, held.drop_unstarted())
    redis.close()


watchdog = Watchdog(WORKER.lifeline, leave, is_replaced=WORKER.lifeline is not None)


def _prepare_worker(**_: object) -> None:
    engine()
    in_real_thread(watchdog.look)
    if not WORKER.lifeline:
        _do_a_supervisors_checks()
    _wait_while_redis_is_full()


def _do_a_supervisors_checks() -> None:
    try:
        if not SETTINGS.redis:
            EmbeddedRedis(SETTINGS)
        for warning in engine().redis.check():
            log.warning("%s", warning)
    except CrawleryError as error:
        sys.exit(f"error: {error}")


def _wait_while_redis_is_full() -> None:
    """Celery cannot start on a full Redis. Results that wait for the store may be what fills it."""
    redis = engine().redis
    if redis.is_full():
        log.warning("Redis is full, so this worker waits; raise its maxmemory or delete a crawl")
        with closing(Drainer(redis, [SETTINGS.store_url])) as drainer:
            repeat(drainer.drain_all, redis.is_full)


def _watch_child(**_: object) -> None:
    engine()
    in_real_thread(Watchdog(None, leave, is_replaced=True).look)


def _start_leaving(**_: object) -> None:
    engine().is_shutting_down = True


app.steps["consumer"].add(HeartbeatStep)
signals.worker_init.connect(_prepare_worker)
signals.worker_process_init.connect(_watch_child)
signals.worker_shutting_down.connect(_start_leaving)
