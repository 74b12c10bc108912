"""Which page the running code is working on, for the lines that a spider logs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from crawler.model.queued_request import PageTask

# Each thread and each greenlet has its own value.
current_page: ContextVar[Mapping[str, object] | None] = ContextVar("current_page", default=None)


@contextmanager
def working_on(crawl: str, task: PageTask) -> Iterator[None]:
    token = current_page.set({"crawl": crawl, "url": task.url, "attempt": task.attempts + 1})
    try:
        yield
    finally:
        current_page.reset(token)
