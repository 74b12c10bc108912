"""Celery's gevent pool, changed so that a greenlet which has ended one task takes the next.

A new greenlet needs fresh memory for Python's stack, which the system must map and clear for every page.
Like celery_internals.py, this relies on undocumented parts of Celery.
"""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from celery.concurrency import base
from celery.concurrency.gevent import TaskPool
from gevent import GreenletExit, get_hub, getcurrent
from gevent.hub import Waiter
from greenlet import greenlet

from crawler.spiders.imports import has_run_a_spider

_MOST_IDLE_GREENLETS = 64

Job = Callable[[], object]


class ReusingPool(TaskPool):  # type: ignore[misc]
    def on_start(self) -> None:
        super().on_start()
        self._idle: list[Waiter[Job | None]] = []
        self._is_stopping = False
        self._job_numbers = count(1)
        # By the number that Celery knows as the job's process id.
        self._running: dict[int, greenlet] = {}

    def on_stop(self) -> None:
        self._is_stopping = True
        self._end_idle_greenlets()
        super().on_stop()

    def on_apply(
        self,
        target: Callable[..., object],
        args: Any = (),
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **options: Any,
    ) -> Any:
        # A user's code may keep a database session in a thread-local, and count on its being freed.
        if has_run_a_spider() or options.get("timeout") or self.timeout:
            self._end_idle_greenlets()
            return super().on_apply(target, args, kwargs, callback, accept_callback, **options)
        job = partial(self._run, self._make_killable_target(target), args, kwargs, callback, accept_callback)
        if self._idle:
            get_hub().loop.run_callback(self._idle.pop().switch, job)
        else:
            # This waits while the pool is full.
            self._pool.spawn(self._work, [job])
        return None

    def terminate_job(self, pid: int, signal: object = None) -> None:
        super().terminate_job(pid, signal)
        get_hub().loop.run_callback(self._kill_if_running, pid)

    def _kill_if_running(self, number: int) -> None:
        """The job is looked up only now, since its greenlet may have gone on to another meanwhile."""
        if running := self._running.get(number):
            running.throw(GreenletExit)

    def _run(self, *arguments: Any) -> None:
        number = next(self._job_numbers)
        self._running[number] = getcurrent()
        try:
            base.apply_target(*arguments, pid=number)
        finally:
            del self._running[number]

    def _work(self, first: list[Job]) -> None:
        """The first job comes in a list, so that the greenlet's arguments do not keep it alive."""
        job: Job | None = first.pop()
        while job:
            job()
            job = getcurrent().gr_context = None
            if self._may_stay():
                waiter: Waiter[Job | None] = Waiter()
                self._idle.append(waiter)
                job = waiter.get()

    def _may_stay(self) -> bool:
        # While the pool is full, `on_apply` may be waiting for a greenlet to end.
        is_needed_elsewhere = self._is_stopping or self._pool.full()
        return not is_needed_elsewhere and len(self._idle) < _MOST_IDLE_GREENLETS and not has_run_a_spider()

    def _end_idle_greenlets(self) -> None:
        while self._idle:
            get_hub().loop.run_callback(self._idle.pop().switch, None)
