"""The one Celery task, which fetches and parses a page."""

from dataclasses import replace
from typing import Any

from crawler.errors import PageError
from crawler.model.queued_request import PageTask
from crawler.runtime.broker.config import TASK_NAME
from crawler.runtime.broker.messages import task_arguments
from tasks.application import app, current_runtime


class PageFailed(Exception):
    """This makes Flower show the task as failed. The page's record has been committed as usual."""


# The frontier counts the attempts, so Celery sets no limit of its own.
@app.task(  # type: ignore[untyped-decorator]
    name=TASK_NAME, bind=True, max_retries=None, trail=False, lazy=False, shared=False, throws=(PageFailed,)
)
def fetch_and_parse(task: Any, url: str, run: str, version: int, attempts: int, alone: bool) -> str:
    """The task's id is the token of its lease. The engine sends the child tasks after its commit."""
    page_task = PageTask(task.request.id, run, version, url, attempts, alone)
    runtime = current_runtime()
    try:
        result = runtime.engine.process(page_task)
    except (Exception, SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        # Celery would never count the task as ended, so its lease would be renewed for ever.
        raise RuntimeError(f"the task was ended by {error!r}") from error
    runtime.share.on_task_ended()
    if result.retry_in is not None:
        arguments = task_arguments(replace(page_task, attempts=attempts + 1))
        raise task.retry(arguments, countdown=result.retry_in, exc=PageError(result.summary), argsrepr=url)
    if result.has_failed:
        raise PageFailed(result.summary)
    return result.summary
