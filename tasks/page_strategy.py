"""How a gevent worker receives and runs the page task, through Celery's `Strategy` hook.

Celery's own strategy and tracer decode a message twice and prepare for results, chains and signals.
An ordinary message is spared that. It still has a real Celery request, so `inspect`, revoking and
`rate_limit` see no difference. Anything else is left to Celery:

- a message with a countdown, an expiry, a time limit or a chain, or one that has been revoked;
- every message, while task events are on, a signal has a receiver, or Celery logs each task;
- the end of a task that fails or is to be retried.

Like celery_internals.py, this relies on undocumented parts of Celery.
"""

import json
import logging
import time
from collections.abc import Callable
from typing import Any

from celery import signals
from celery._state import _task_stack
from celery.app.task import Context
from celery.app.trace import trace_task
from celery.exceptions import TaskRevokedError
from celery.worker import state, strategy
from celery.worker.request import Request

from tasks.application import current_runtime
from tasks.page_task import ending_to_report, try_page

_UNUSUAL_HEADERS = ("eta", "expires", "shadow", "group", "stamped_headers")


def page_strategy(task: Any, app: Any, consumer: Any) -> Callable[..., object]:
    """Celery calls this for each connection to the broker, and then calls the result with each message."""
    celerys_own: Callable[..., object] = strategy.default(task, app, consumer)
    logs_each_task = any(
        logging.getLogger(name).isEnabledFor(logging.INFO) for name in (strategy.__name__, "celery.app.trace")
    )
    has_time_limit = task.time_limit or task.soft_time_limit or getattr(consumer.pool, "timeout", None)
    if not consumer.pool.is_green or logs_each_task or has_time_limit or task.acks_late:
        return celerys_own
    received, events = current_runtime().received, consumer.event_dispatcher

    def receive(message: Any, body: Any, ack: Any, reject: Any, callbacks: Any) -> object:
        # The worker's own receiver of `task_received` is the first.
        is_watched = len(signals.task_received.receivers) > 1 or _sends_task_events(events)
        payload = None if is_watched or callbacks or body is not None else _ordinary_payload(message)
        if not payload:
            return celerys_own(message, body, ack, reject, callbacks)
        request = _PageRequest(
            message,
            on_ack=message.ack_log_error,
            on_reject=reject,
            app=app,
            hostname=consumer.hostname,
            eventer=events,
            task=task,
            connection_errors=consumer.connection_errors,
            body=payload,
            decoded=True,
        )
        received.add(request)
        if not consumer.disable_rate_limits and (bucket := consumer.task_buckets[task.name]):
            return consumer._limit_task(request, bucket, 1)
        state.task_reserved(request)
        return consumer.on_task_request(request)

    return receive


def _sends_task_events(dispatcher: Any) -> bool:
    """A dispatcher with no groups, as under `celery worker -E`, sends all of them."""
    return bool(dispatcher and dispatcher.enabled and (not dispatcher.groups or "task" in dispatcher.groups))


def _ordinary_payload(message: Any) -> tuple[list[Any], dict[str, Any], None] | None:
    """The task's arguments, keyword arguments and follow-ups, or None if Celery must handle the message."""
    headers = message.headers
    if message.content_type != "application/json" or headers.get("id") in state.revoked:
        return None
    if any(map(headers.get, _UNUSUAL_HEADERS)) or any(headers.get("timelimit") or ()):
        return None
    try:
        arguments, keywords, follow_ups = json.loads(message.body)
    except (ValueError, TypeError):
        return None
    return None if keywords or (follow_ups and any(follow_ups.values())) else (arguments, {}, None)


def _has_signal_receivers() -> bool:
    return bool(
        signals.task_prerun.receivers or signals.task_success.receivers or signals.task_postrun.receivers
    )


class _PageRequest(Request):  # type: ignore[misc]
    def execute_using_pool(self, pool: Any, **_: object) -> None:
        if self.revoked():
            raise TaskRevokedError(self.id)
        pool.apply_async(self._run, accept_callback=self.on_accepted, callback=self.on_success)

    def _run(self) -> tuple[bool, object, float | None]:
        """Returns what Celery's tracer does: whether the task has failed, its result, and its seconds."""
        if _has_signal_receivers():
            return self._trace()
        started_at, task = time.monotonic(), self.task
        # A spider may ask for `celery.current_task`, as Celery does when the spider sends a task of its own.
        _task_stack.push(task)
        task.request_stack.push(Context(self.request_dict, called_directly=False, headers={}))
        try:
            ending = try_page(self.id, self.args)
        finally:
            task.request_stack.pop()
            _task_stack.pop()
        # This task may have loaded a spider that connects receivers.
        if (
            isinstance(ending, Exception)
            or ending.has_failed
            or ending.retry_in is not None
            or _has_signal_receivers()
        ):
            ending_to_report.set(ending)
            return self._trace()
        return False, repr(ending.summary), time.monotonic() - started_at

    def _trace(self) -> tuple[bool, object, float | None]:
        result, failure, seconds, shown = trace_task(self.task, self.id, self.args, {}, self.request_dict)
        return bool(failure), result if failure else shown, seconds
