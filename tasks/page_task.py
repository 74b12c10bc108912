"""The one Celery task, which fetches and parses a page."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crawler.errors import PageError
from crawler.model.queued_request import PageTask
from crawler.runtime.broker.config import TASK_NAME
from crawler.runtime.broker.messages import task_arguments
from tasks.application import app, current_runtime

if TYPE_CHECKING:
    from crawler.engine.pipeline import TaskResult

# Where page_strategy.py has tried the page already, this holds how that ended, for the task to tell Celery.
ending_to_report: ContextVar["TaskResult | Exception | None"] = ContextVar("ending_to_report", default=None)


class PageFailed(Exception):
    """This makes Flower show the task as failed. The page's record has been committed as usual."""


# The frontier counts the attempts, so Celery sets no limit of its own.
@app.task(  # type: ignore[untyped-decorator]
    name=TASK_NAME,
    bind=True,
    max_retries=None,
    trail=False,
    lazy=False,
    shared=False,
    throws=(PageFailed,),
    Strategy="tasks.page_strategy:page_strategy",
)
def fetch_and_parse(task: Any, url: str, run: str, version: int, attempts: int, alone: bool) -> str:
    """The task's id is the token of its lease. The engine sends the child tasks after its commit."""
    page_task = PageTask(task.request.id, run, version, url, attempts, alone)
    ending = ending_to_report.get() or try_page(page_task.token, task_arguments(page_task))
    if isinstance(ending, Exception):
        raise ending
    if ending.retry_in is not None:
        arguments = task_arguments(replace(page_task, attempts=attempts + 1))
        raise task.retry(arguments, countdown=ending.retry_in, exc=PageError(ending.summary), argsrepr=url)
    if ending.has_failed:
        raise PageFailed(ending.summary)
    return ending.summary


def try_page(token: str, arguments: Sequence[Any]) -> "TaskResult | Exception":
    """Make one try at a page. The arguments are those of `fetch_and_parse`."""
    runtime = current_runtime()
    try:
        url, run, version, attempts, alone = arguments
        result = runtime.engine.process(PageTask(token, run, version, url, attempts, alone))
    except (SystemExit, KeyboardInterrupt):
        raise
    except Exception as error:
        return error
    except BaseException as error:
        # Celery would never count the task as ended, so its lease would be renewed for ever.
        failure = RuntimeError(f"the task was ended by {error!r}")
        failure.__cause__ = error
        return failure
    runtime.share.on_task_ended()
    return result
