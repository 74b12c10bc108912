"""The one task: fetch and parse a page."""

from dataclasses import replace
from typing import Any

from celery import signals

from crawler.cluster.broker import task_arguments
from crawler.cluster.broker_config import TASK
from crawler.errors import PageError
from crawler.frontier.entries import PageTask
from tasks.application import app
from tasks.process import engine


# The frontier counts the attempts, so Celery sets no limit of its own.
@app.task(name=TASK, bind=True, max_retries=None, trail=False, lazy=False, shared=False)  # type: ignore[untyped-decorator]
def fetch_and_parse(task: Any, url: str, run: str, version: int, attempts: int, alone: bool) -> str:
    """The task's id is the token of its lease. The engine sends the children after the commit."""
    message = PageTask(task.request.id, run, version, url, attempts, alone)
    result = engine().process(message)
    if result.retry_in is not None:
        again = task_arguments(replace(message, attempts=attempts + 1))
        raise task.retry(again, countdown=result.retry_in, exc=PageError(result.summary), argsrepr=url)
    return result.summary


def _skip_revoked(request: Any, **_: object) -> None:
    engine().skip_revoked(request.id, request.args[1])


signals.task_revoked.connect(_skip_revoked)
