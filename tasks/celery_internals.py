"""Everything that relies on undocumented parts of Celery.

A patch that only saves time skips itself if its target has gone. Every other one has a test that then fails.
"""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

# The bootstep that subscribes to the task queues. `consumed_queues` works once it has started.
TASK_CONSUMER_STEP = "celery.worker.consumer.tasks:Tasks"


def run_worker(app: Any, pool: str, concurrency: int, name: str, queue: str, log_level: str) -> int:
    """Do what `celery worker` does, and return its exit code."""
    worker = app.Worker(
        pool_cls="tasks.greenlet_pool:ReusingPool" if pool == "gevent" else pool,
        concurrency=concurrency,
        hostname=name,
        queues=[queue],
        loglevel=log_level.upper(),
        quiet=True,
        # Workers learn all they need from the frontier, not from each other.
        without_gossip=True,
        without_mingle=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def stop_waiting_on_event_connection() -> None:
    """On gevent and RabbitMQ, Celery would wait 0.1 s for a heartbeat on it after every task that arrives."""
    from celery.worker import loops

    drain: Any = getattr(loops, "_quick_drain", None)
    drained_at = 0.0

    def drain_each_second(connection: Any) -> None:
        nonlocal drained_at
        if time.monotonic() - drained_at > 1:
            drained_at = time.monotonic()
            drain(connection, timeout=0.001)

    if drain:
        loops._quick_drain = drain_each_second


def consumed_queues(consumer: Any) -> set[str]:
    return {queue.name for queue in consumer.task_consumer.queues}


def task_channel(consumer: Any) -> Any:
    return consumer.task_consumer.channel


def pool_size(consumer: Any) -> int:
    """How many tasks the worker can run at once, on any kind of pool."""
    return consumer.pool.num_processes or 1


def reserved_task_count() -> int:
    """How many tasks this worker is running or about to run."""
    from celery.worker.state import reserved_requests

    return len(reserved_requests)


def allow_short_bursts() -> None:
    """Let a task's `rate_limit` hold over 20 ms. Celery would set a timer for every task of a burst."""
    from celery.worker.consumer import Consumer

    make_bucket: Any = getattr(Consumer, "bucket_for_task", None)

    def bucket_for_task(consumer: Any, task: Any) -> Any:
        if bucket := make_bucket(consumer, task):
            bucket.capacity = max(1, bucket.fill_rate * 0.02)
        return bucket

    if make_bucket:
        Consumer.bucket_for_task = bucket_for_task


def _acknowledge(on_ack: Callable[..., object], *arguments: object) -> None:
    """If this raised, the task would never start, while its worker went on renewing its lease."""
    try:
        on_ack(*arguments)
    except Exception as error:
        logging.getLogger(__name__).info("A task could not be acknowledged, and may arrive again: %s", error)


class ReceivedTasks:
    """The tasks that a worker has received and not finished, whose leases it must renew.

    Several threads use this without a lock, so each method works on a copy of the dict.
    """

    def __init__(self) -> None:
        # The key is the object's identity, since a retry or a doubled message has the same task id.
        self._requests: dict[int, Any] = {}

    def add(self, request: Any) -> None:
        self._requests[id(request)] = request
        request._on_ack = partial(_acknowledge, request._on_ack)

    def unfinished(self) -> list[tuple[str, int]]:
        """The lease token and the number of attempts of each task that is waiting or running."""
        from celery.worker.state import active_requests

        leases = []
        for key, request in self._requests.copy().items():
            # Celery acknowledges a message when its task starts or is revoked.
            if request.acknowledged and request not in active_requests:
                self._requests.pop(key, None)
            else:
                _url, _run, _version, attempts, _alone = request.args
                leases.append((request.id, attempts))
        return leases

    def pop_unstarted(self) -> list[str]:
        """Forget the tasks that have not started, and return their lease tokens."""
        tokens = []
        for key, request in self._requests.copy().items():
            if not request.acknowledged:
                self._requests.pop(key, None)
                tokens.append(request.id)
        return tokens
