"""The Celery side of Crawlery: `celery -A tasks worker` finds the app here.

Importing this package only makes the app and registers its task, bootstep and signal handlers. Nothing
runs until Celery calls one of those. Start reading at `page_task.py`, and then `runtime.py`.
"""

from tasks import flower_hooks, worker_hooks
from tasks.application import app
from tasks.page_task import fetch_and_parse

__all__ = ["app", "fetch_and_parse", "flower_hooks", "worker_hooks"]
