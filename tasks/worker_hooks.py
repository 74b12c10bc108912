"""The signal handlers and the bootstep through which Celery calls the worker's runtime."""

import logging
from typing import Any

from celery import bootsteps, signals

from crawler.runtime.broker.config import TASK_NAME
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import WorkerEnvironment, parent_socket
from tasks import celery_internals
from tasks.application import app, current_runtime
from tasks.gevent_internals import log_greenlet_errors
from tasks.kombu_internals import receive_several_at_once


class RuntimeStep(bootsteps.StartStopStep):  # type: ignore[misc]
    """Celery starts this step on each connection to the broker, and stops it when the connection ends."""

    requires = (celery_internals.TASK_CONSUMER_STEP,)

    def start(self, consumer: Any) -> None:
        queue_names = celery_internals.consumed_queues(consumer)
        runtime = current_runtime()
        receive_several_at_once(celery_internals.task_channel(consumer), queue_names, runtime.share)
        runtime.on_broker_connected(queue_names, celery_internals.pool_size(consumer))

    def stop(self, consumer: Any) -> None:
        current_runtime().on_broker_disconnected()

    def shutdown(self, consumer: Any) -> None:
        current_runtime().stop()


def _set_up_logging(loglevel: int, logfile: str | None, **_: object) -> None:
    log_to_stderr(loglevel, WorkerEnvironment.read().log_json, logfile)
    log_greenlet_errors()
    # Celery logs every task, and a traceback for every lost connection. Our own lines are shorter.
    logging.getLogger("celery").setLevel(logging.ERROR if parent_socket() else loglevel)


def _on_worker_init(**_: object) -> None:
    current_runtime().start(is_pool_child=False)


def _on_pool_child_init(**_: object) -> None:
    current_runtime().start(is_pool_child=True)


def _on_shutdown_signal(**_: object) -> None:
    # This runs inside a Unix signal handler, which must not wait for Redis. `stop` follows soon.
    current_runtime().engine.is_shutting_down = True


def _on_task_received(request: Any, **_: object) -> None:
    if request.name == TASK_NAME:
        current_runtime().received.add(request)


def _on_task_revoked(request: Any, **_: object) -> None:
    _url, run, _version, _attempts, _alone = request.args
    current_runtime().engine.skip_revoked(request.id, run)


app.steps["consumer"].add(RuntimeStep)
signals.setup_logging.connect(_set_up_logging)
signals.worker_init.connect(_on_worker_init)
signals.worker_process_init.connect(_on_pool_child_init)
signals.worker_shutting_down.connect(_on_shutdown_signal)
signals.task_received.connect(_on_task_received)
signals.task_revoked.connect(_on_task_revoked)
