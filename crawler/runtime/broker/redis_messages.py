"""Sending tasks to a Redis broker many at a time, in short messages.

Celery would send each with a command of its own, and with twenty fields that are empty. The fields here are
those of Celery's message protocol 2, in the envelope that kombu's Redis transport reads. The envelope is not
documented, so tests/runtime/test_celery_internals.py has a real worker receive them.
"""

import json
import os
from collections.abc import Sequence
from typing import Any

from redis import ConnectionError

from crawler.model.queued_request import PageTask
from crawler.runtime.broker.config import TASK_NAME
from crawler.runtime.broker.messages import task_arguments

_compact = json.JSONEncoder(separators=(",", ":")).encode


class RedisProducer:
    """It keeps one connection, since taking one from a pool costs more than a push. Use it under a lock."""

    def __init__(self, app: Any) -> None:
        self._broker = app.connection_for_write()
        self._connection = self._broker.default_channel.pool.get_connection()

    def push(self, queue: str, tasks: Sequence[PageTask]) -> None:
        words = ("LPUSH", queue, *(_message(task, queue) for task in tasks))
        # Redis may have closed the connection while it was idle. A task that arrives twice does no harm.
        for is_last_try in (False, True):
            try:
                self._connection.send_command(*words, check_health=False)
                self._connection.read_response()
                return
            except ConnectionError:
                if is_last_try:
                    raise

    def close(self) -> None:
        self._connection.disconnect()
        self._broker.release()


def _message(task: PageTask, queue: str) -> str:
    headers = {
        "task": TASK_NAME,
        "id": task.token,
        "retries": task.attempts,
        "parent_id": task.parent_task,
        "argsrepr": task.url,
    }
    # A task that is sent again keeps its id, but each message needs a tag of its own.
    tag = os.urandom(6).hex()
    return _compact(
        {
            "body": _compact((task_arguments(task), {}, None)),
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "headers": headers,
            "properties": {"delivery_tag": tag, "delivery_info": {"exchange": "", "routing_key": queue}},
        }
    )
