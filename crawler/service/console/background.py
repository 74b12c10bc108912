"""Work that reads a whole run. A screen waits a moment for it, and otherwise says that it is under way."""

import logging
import os
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from cachetools import LRUCache

from crawler.errors import LimitReached
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.call_warnings import collect_if_in_call, collected_warnings, log_again
from crawler.service.jobs.seeder import exit_with_parent
from crawler.spiders.confinement import confined

T = TypeVar("T")

_WAIT_SECONDS = 0.1
_MAX_RESULTS, _MAX_AT_ONCE, _MAX_UNFINISHED = 32, 3, 16
# A run that is going on changes all the time, so a result for an earlier state of it will do for this long.
_STALE_SECONDS = 10
# Reading more rows than this in the server's own process would slow down its other calls.
_MAX_ROWS_IN_PROCESS = 5000
_CHILD_CPU_SECONDS = 3600


@dataclass
class _Job:
    version: Hashable
    # It gives the result, and the warnings that were logged.
    future: Future[tuple[Any, list[str]]] = field(default_factory=Future)
    ended_at: float = 0

    def is_outdated(self, version: Hashable, may_be_stale: bool) -> bool:
        if not self.future.done() or version == self.version:
            return False
        return not may_be_stale or time.monotonic() - self.ended_at > _STALE_SECONDS


class Background:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self._lock = cluster, threading.Lock()
        self._jobs: LRUCache[Hashable, _Job] = LRUCache(_MAX_RESULTS)
        self._room, self._unfinished = threading.Semaphore(_MAX_AT_ONCE), threading.Semaphore(_MAX_UNFINISHED)

    def result(
        self, cache_key: Hashable, version: Hashable, make: Callable[[], T], *, may_be_stale: bool = False
    ) -> T | None:
        """None while it is being made. It is kept until `version` changes. An error is raised only once."""
        with self._lock:
            job = self._jobs.get(cache_key)
            if not job or job.is_outdated(version, may_be_stale):
                if not self._unfinished.acquire(blocking=False):
                    raise LimitReached("the server is reading many runs already; try again shortly")
                job = self._jobs[cache_key] = _Job(version)
                threading.Thread(target=self._do, args=[job, make], daemon=True).start()
        if not wait([job.future], _WAIT_SECONDS).done or job.is_outdated(version, may_be_stale):
            return None
        if job.future.exception():
            with self._lock:
                self._jobs.pop(cache_key, None)
        result: T
        result, warnings = job.future.result()
        log_again(warnings)
        return result

    def _do(self, job: _Job, make: Callable[[], object]) -> None:
        try:
            with self._room, collected_warnings() as warnings:
                result, job.ended_at = make(), time.monotonic()
            job.future.set_result((result, warnings))
        except Exception as error:
            job.ended_at = time.monotonic()
            job.future.set_exception(error)
        finally:
            self._unfinished.release()

    def read(self, call: Callable[[Cluster], T], rows: float) -> T:
        """Make a call that reads about this many rows. If they are many, it and its result are pickled."""
        if rows <= _MAX_ROWS_IN_PROCESS:
            return call(self.cluster)
        in_child = partial(_in_child, self.cluster.settings.for_child(), call)
        result, warnings = confined(in_child, _CHILD_CPU_SECONDS, reuses_child=False)
        log_again(warnings)
        return result


def _in_child(settings: Settings, call: Callable[[Cluster], T]) -> tuple[T, list[str]]:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    os.nice(10)
    logging.basicConfig()
    logging.root.handlers[0].addFilter(collect_if_in_call)
    with Cluster(settings, patience=10) as cluster, collected_warnings() as warnings:
        return call(cluster), warnings
