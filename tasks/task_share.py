"""A worker's share of the cluster's tasks, which decides how many it takes from the broker at once."""

import threading
from collections.abc import Callable

from tasks.celery_internals import reserved_task_count

_LONGEST_PAUSE_SECONDS = 0.03


class TaskShare:
    """Tasks that arrive together make their calls to Redis together, which is far cheaper.

    Taking all that wait would leave other workers idle. And if a busy worker kept asking the broker, it would
    take one task out of each group that is sent.
    """

    def __init__(self, size: Callable[[], int], *, may_pause: bool) -> None:
        self._size = size
        self._may_pause = may_pause
        self._task_ended = threading.Event()

    def wanted(self) -> int:
        return self._size() - reserved_task_count()

    def pause_if_full(self) -> None:
        """Wait briefly, or until a task ends, so that workers with less than their share go first."""
        if self._may_pause and self.wanted() <= 0 < self._size():
            self._task_ended.clear()
            self._task_ended.wait(_LONGEST_PAUSE_SECONDS)

    def on_task_ended(self) -> None:
        if not self._task_ended.is_set():
            self._task_ended.set()
