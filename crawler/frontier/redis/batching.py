"""Joining the script calls of a process's tasks into one, which costs Redis a fraction of their sum."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from crawler.frontier.candidates import Candidate
from crawler.frontier.redis.layout import BATCH
from crawler.model.hot_path import short_lock

log = logging.getLogger(__name__)
Reply = dict[str, Any]

# A batch is full at a size of `BATCH`, counted in candidates. A call counts as several, and so do many bytes.
_SIZE_OF_CALL, _BYTES_PER_CANDIDATE = 10, 500
# Slow parsers may run between two calls, so a batch of this age goes with the next call that joins it.
_LONGEST_WAIT_SECONDS = 0.05


class Call(NamedTuple):
    arguments: dict[str, object]
    blobs: tuple[bytes, ...]
    candidates: Sequence[Candidate]

    @property
    def size(self) -> int:
        if not (self.blobs or self.candidates):
            return _SIZE_OF_CALL
        length = sum(map(len, self.blobs)) + sum(len(candidate.entry) for candidate in self.candidates)
        return _SIZE_OF_CALL + len(self.candidates) + length // _BYTES_PER_CANDIDATE


class Event(Protocol):
    def set(self) -> object: ...

    def wait(self) -> object: ...


class _Batch:
    def __init__(self, ended: Event) -> None:
        self.calls: list[Call] = []
        self.size = 0
        self.send_by = time.monotonic() + _LONGEST_WAIT_SECONDS
        # This stays None if the batch fails.
        self.replies: list[Reply] | None = None
        self.ended = ended


class Batcher:
    """A batch is sent as soon as the process has no other task that can run. It never waits to fill."""

    def __init__(self, send: Callable[[Sequence[Call]], list[Reply]]) -> None:
        self._send = send
        self._lock = short_lock()
        self._open: _Batch | None = None
        # A gevent worker replaces these two with gevent's own, which are better.
        self.new_event: Callable[[], Event] = threading.Event
        # This returns when no other task can run, or after the given seconds.
        self.wait_until_idle: Callable[[float], None] = lambda _seconds: time.sleep(0)

    def run(self, call: Call) -> Reply:
        size = call.size
        with self._lock:
            batch = self._open = self._open or _Batch(self.new_event())
            position = len(batch.calls)
            batch.calls.append(call)
            batch.size += size
        if batch.size >= BATCH or time.monotonic() > batch.send_by:
            self._send_if_open(batch)
        elif position == 0:
            try:
                self.wait_until_idle(_LONGEST_WAIT_SECONDS)
            finally:
                self._send_if_open(batch)
        batch.ended.wait()
        # Every call is safe to repeat. Alone, it fails only for a reason of its own.
        return batch.replies[position] if batch.replies else self._send([call])[0]

    def _send_if_open(self, batch: _Batch) -> None:
        with self._lock:
            if self._open is not batch:
                return
            self._open = None
        try:
            batch.replies = self._send(batch.calls)
        except Exception as error:
            if len(batch.calls) == 1:
                raise
            log.warning("A batch of calls to Redis failed, so each is made alone: %s", error)
        finally:
            batch.ended.set()
