"""Making and publishing the message of a task, which commands do too."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from crawler.model.queued_request import PageTask
from crawler.runtime.broker.config import TASK_NAME


def task_arguments(task: PageTask) -> tuple[str, str, int, int, bool]:
    """The arguments of `tasks.fetch_and_parse`."""
    return task.url, task.run, task.version, task.attempts, task.alone


def publish(app: Any, queue: str, tasks: Sequence[PageTask]) -> None:
    """A task's parent is the task that found its link. `send_task` would name the current one."""
    with app.producer_or_acquire() as producer, producer.batch() if len(tasks) > 1 else nullcontext():
        for task in tasks:
            message = app.amqp.as_task_v2(
                task.token,
                TASK_NAME,
                task_arguments(task),
                retries=task.attempts,
                parent_id=task.parent_task,
                argsrepr=task.url,
                kwargsrepr="",
                ignore_result=True,
            )
            app.amqp.send_task_message(producer, TASK_NAME, message, queue=queue)
