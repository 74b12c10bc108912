"""The worker's runtime: what the tasks of one process share, and the loops that run beside them."""

import atexit
import gc
import logging
import math
import os
import socket
import sys
import threading
from collections.abc import Collection
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import gevent.event

from crawler.engine.worker import parser_imports  # noqa: F401
from crawler.engine.worker.drain import Drainer
from crawler.engine.worker.engine import Engine
from crawler.engine.worker.heartbeat import Heartbeat, repeat
from crawler.engine.worker.page_table import PageTable
from crawler.engine.worker.running_pages import RunningPages
from crawler.errors import CrawleryError
from crawler.frontier.redis import workers
from crawler.frontier.redis.connection import RedisConnection, shown_url
from crawler.frontier.redis.dedicated import own_queue
from crawler.runtime.broker.broker import Broker
from crawler.runtime.broker.config import broker_calls, queue_name
from crawler.runtime.embedded.embedded_redis import EmbeddedRedis
from crawler.runtime.machine import fit_to_open_files
from crawler.runtime.settings import Settings, WorkerEnvironment, parent_socket
from crawler.runtime.stuck_watch import look_for_stuck_runs
from crawler.runtime.supervision.job_process import JobProcess
from crawler.service.finishing import finish
from tasks.background_loops import BackgroundLoops
from tasks.celery_internals import (
    ReceivedTasks,
    allow_short_bursts,
    stop_waiting_on_event_connection,
)
from tasks.dedicated_worker import join_run
from tasks.gevent_internals import is_gevent, stop_recording_spawns, wait_until_idle
from tasks.kombu_internals import disable_message_restore, watch_for_blocked_broker
from tasks.task_share import TaskShare
from tasks.watchdog import Watchdog

log = logging.getLogger(__name__)


class Runtime:
    """Celery calls `start` once, the `on_broker_` methods for each connection, and `stop` at the end."""

    def __init__(self, app: Any) -> None:
        self._settings = settings = Settings.resolve()
        environment = WorkerEnvironment.read()
        self._name = environment.name or _random_worker_name()
        self._working_folder = environment.working_folder
        self._broker = Broker(settings, app)
        # Celery would load this after the first task, and lose track of that task if no file could be opened.
        _ = app.backend
        self._redis = RedisConnection(settings.redis_url, settings.project, timeout=math.inf)
        self._spider_folders = spider_folders = [Path(folder).resolve() for folder in environment.spiders]
        self._pages = RunningPages(PageTable(environment.page_table))
        self._concurrency, self._run_id = environment.concurrency, environment.run
        self.engine = Engine(
            self._redis,
            self._name,
            spider_folders,
            self._broker.send,
            self._pages,
            [settings.store_url],
        )
        self.received = ReceivedTasks()
        self._heartbeat: Heartbeat | None = None
        # Other pools receive tasks in the loop that also handles their results, so that must not pause.
        self.share = TaskShare(lambda: self._heartbeat.share if self._heartbeat else 0, may_pause=is_gevent())
        self._loops = BackgroundLoops()
        self._watchdog = Watchdog(self.engine, parent_socket(), self.stop)

    def start(self, *, is_pool_child: bool) -> None:
        """A child of the prefork pool only runs tasks. Its parent connects to the broker and holds leases."""
        is_supervised = parent_socket() is not None
        # A dedicated worker calls the exit handlers when its spider closes, and still needs its loops then.
        if not self._run_id:
            atexit.register(self._loops.end)
        self._loops.start(lambda: self._watchdog.check(will_be_replaced=is_supervised or is_pool_child))
        if is_pool_child:
            return
        if is_gevent():
            self._pages.follow_greenlet_switches()
            stop_recording_spawns()
            self._redis.batcher.wait_until_idle = wait_until_idle
            self._redis.batcher.new_event = gevent.event.Event
        allow_short_bursts()
        disable_message_restore()
        stop_waiting_on_event_connection()
        watch_for_blocked_broker(self._on_broker_blocked)
        if not is_supervised:
            self._start_and_check_redis()
        self._wait_while_redis_is_full()

    def stop(self) -> None:
        """Take no more work, and requeue the tasks that have not started. Any thread may call this, often."""
        self.engine.is_shutting_down = True
        # A new connection works in any thread. It does not wait for Redis, since leases expire anyway.
        redis = RedisConnection(self._settings.redis_url, self._settings.project, timeout=0)
        with closing(redis), suppress(CrawleryError):
            workers.leave(redis, self._name)
            workers.requeue_unstarted(redis, self.received.pop_unstarted())

    def on_broker_connected(self, queue_names: Collection[str], pool_size: int) -> None:
        if self._heartbeat:
            self._heartbeat.lost_broker = self._heartbeat.blocked_broker = None
            # Celery dropped these tasks along with the previous connection.
            workers.requeue_unstarted(self._redis, self.received.pop_unstarted())
            return
        # Celery has now finished importing, and a spider may open files by relative paths.
        with suppress(OSError):
            os.chdir(self._working_folder)
        pool_size = fit_to_open_files(pool_size)
        if self._run_id:
            # Its spider may count on the collector's usual pace, as to close forgotten database sessions.
            gc.freeze()
            gc.enable()
            work = join_run(self.engine, self._run_id)
            self._start_heartbeat({own_queue(self._run_id): min(work.capacity, pool_size)})
        else:
            self._start_heartbeat(self._shared_capacity(queue_names, pool_size))
            _tune_garbage_collector()
        if parent_socket() is None:
            # `crawlery worker` has one such process for all its workers. This one ends with this worker.
            JobProcess(self._settings, list(map(str, self._spider_folders)), "warning", log_json=False)

    def _shared_capacity(self, queue_names: Collection[str], pool_size: int) -> dict[str, int]:
        queues = [queue for queue in ("fetch", "render") if queue_name(self._settings, queue) in queue_names]
        concurrency = min(self._concurrency or pool_size, pool_size)
        # The rest of the pool is for fetches that only wait for a slow host.
        spare = {"stalled": pool_size - concurrency} if pool_size > concurrency else {}
        return dict.fromkeys(queues, concurrency) | spare

    def on_broker_disconnected(self) -> None:
        if self._heartbeat and self._settings.broker and not self.engine.is_shutting_down:
            self._heartbeat.lost_broker = shown_url(self._settings.broker)

    def _on_broker_blocked(self, is_blocked: bool) -> None:
        if is_blocked:
            log.warning("The broker accepts no tasks for now, as it is low on memory or disk")
        if self._heartbeat:
            self._heartbeat.blocked_broker = shown_url(self._settings.broker or "") if is_blocked else None

    def _start_and_check_redis(self) -> None:
        """Do for a plain `celery worker` what a Crawlery command does before it starts its workers."""
        try:
            if not self._settings.redis:
                # It is never closed, so Redis runs until this process exits.
                EmbeddedRedis(self._settings)
            for warning in self._redis.check(broker_calls(self._settings)):
                log.warning("%s", warning)
            self._redis.refuse_eviction()
        except CrawleryError as error:
            sys.exit(f"error: {error}")

    def _wait_while_redis_is_full(self) -> None:
        """Celery cannot start on a full Redis. Drain the outbox meanwhile, since it may be what fills it."""
        if self._redis.is_full():
            log.warning("Redis is full, so this worker waits; raise its maxmemory or delete a crawl")
            with closing(Drainer(self._redis, [self._settings.store_url])) as drainer:
                repeat(drainer.drain_all, self._redis.is_full)

    def _start_heartbeat(self, capacity: dict[str, int]) -> None:
        """Start the loops that renew leases, drain and finish runs, find stuck ones and send due tasks."""
        self._heartbeat = heartbeat = Heartbeat(
            self._name, capacity, lambda: self._pages.with_delays(self.received.unfinished())
        )
        heartbeat_redis = self._redis.clone()

        def beat() -> float:
            if self.engine.is_shutting_down:
                heartbeat.capacity = {}
            return heartbeat.beat(heartbeat_redis)

        def dispatch() -> float:
            self._pages.count_turn()
            return heartbeat.dispatch(self._redis, self._broker.send, self._broker.is_empty)

        self._loops.start(beat)
        self._loops.start(Drainer(self._redis.clone(), [self._settings.store_url], finish=finish).drain_all)
        self._loops.start(partial(look_for_stuck_runs, self._redis.clone()))
        # This loop shares the tasks' connections, so under gevent it must be a greenlet, as they are.
        threading.Thread(
            target=repeat, args=(dispatch, lambda: not self.engine.is_shutting_down), daemon=True
        ).start()


@cache
def _random_worker_name() -> str:
    """The name is cached so that the children of a prefork pool inherit their parent's."""
    return f"celery-{os.urandom(3).hex()}@{socket.gethostname()}"


def _tune_garbage_collector() -> None:
    # The objects made during start-up live for ever, so collections need not scan them.
    gc.freeze()
    # One page allocates more objects than the default threshold, and reference counting frees nearly all.
    gc.set_threshold(10_000)
    gc.enable()
