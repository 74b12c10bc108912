"""The Celery app, and the runtime that its tasks use in each process."""

import os
from functools import cache
from typing import TYPE_CHECKING

from celery import Celery

from crawler.runtime.machine import raise_open_files_limit
from tasks import celeryconfig

if TYPE_CHECKING:
    from tasks.runtime import Runtime

# Celery's only default fixup is for Django. A program's own app must stay the current one.
app = Celery("crawlery", fixups=[], set_as_current=False)
app.config_from_object(celeryconfig)


def current_runtime() -> "Runtime":
    """This process's runtime. A forked child gets its own, since it must not share connections or locks."""
    return _runtime_of_process(os.getpid())


@cache
def _runtime_of_process(_pid: int) -> "Runtime":
    # The HTTP client reads the limit as it is imported.
    raise_open_files_limit()
    # This imports the whole engine, which Flower and `celery inspect` do not need.
    from tasks.runtime import Runtime

    return Runtime(app)
