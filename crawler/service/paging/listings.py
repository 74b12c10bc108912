"""Failures and changes, a page at a time. Each list is worked out once, and waits in a temporary file."""

import json
import os
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from cachetools import TTLCache

from crawler.errors import Conflict, LimitReached, UsageError
from crawler.runtime.cluster import Cluster
from crawler.service.backlog import mark_of
from crawler.service.call_warnings import collected_warnings, log_again
from crawler.service.keyed_locks import KeyedLocks
from crawler.service.paging import cursors
from crawler.service.queries import changes, results
from crawler.service.stored import find_stored

_MAX_LISTS, _KEPT_SECONDS, _WAIT_SECONDS = 16, 900, 600
_READ_BYTES = 65_536


@dataclass(frozen=True)
class ListPage:
    # What holds for the whole list, such as the runs that it is about.
    facts: dict[str, Any]
    # Each entry as JSON.
    entries: list[str]
    next: str | None


@dataclass(frozen=True)
class Paging:
    cursor: str | None = None
    limit: int = 100
    # A page has at least one entry, whatever its size.
    max_bytes: int = 4_000_000


class _List:
    def __init__(self, entries: Iterable[object], facts: Callable[[], dict[str, Any]]) -> None:
        self._file, digest = tempfile.TemporaryFile(), sha256()  # noqa: SIM115 (it is closed with this list)
        weakref.finalize(self, self._file.close)
        with collected_warnings() as self.warnings:
            for entry in entries:
                self._file.write(line := json.dumps(entry).encode() + b"\n")
                digest.update(line)
        self._file.flush()
        self.size, self.digest, self.facts = self._file.tell(), digest.hexdigest()[:16], facts()

    def line_at(self, offset: int) -> bytes:
        parts = [b""]
        while not parts[-1].endswith(b"\n") and offset < self.size:
            line, end, _ = os.pread(self._file.fileno(), _READ_BYTES, offset).partition(b"\n")
            parts.append(line + end)
            offset += len(line)
        return b"".join(parts)

    def begins_line(self, offset: int) -> bool:
        return os.pread(self._file.fileno(), 1, offset - 1) == b"\n" if offset else True


def _hash(value: object) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()[:12]


class Listings:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._making, self._lock = cluster, KeyedLocks(), threading.Lock()
        self._lists: TTLCache[str, _List] = TTLCache(_MAX_LISTS, _KEPT_SECONDS)

    def failures(
        self, name: str, paging: Paging, *, run: int | None, reason: str | None, host: str | None
    ) -> ListPage:
        def make() -> _List:
            number = find_stored(self._cluster, name, run).number
            found = results.failed(self._cluster, name, reason=reason, host=host, run=number)
            return _List((one.to_dict() for one in found), lambda: {"run": number})

        return self._page(name, ["failures", run, reason, host], make, paging)

    def changes(self, name: str, paging: Paging, **chosen: Any) -> ListPage:
        """`chosen` is as for `changes.changes`."""

        def make() -> _List:
            found = changes.changes(self._cluster, name, **chosen)
            names = ("from_run", "to_run", "keys", "totals", "unchecked")
            return _List(map(vars, found), lambda: {name: getattr(found, name) for name in names})

        return self._page(name, ["changes", chosen], make, paging)

    def _page(self, name: str, question: object, make: Callable[[], _List], paging: Paging) -> ListPage:
        key, digest, offset = cursors.decode(paging.cursor, str, str, int) if paging.cursor else ("", "", 0)
        asked = _hash([name, question])
        if paging.cursor and not key.startswith(asked):
            raise UsageError("the cursor is for another list; give the same parameters as for its first page")
        with self._lock:
            listed = self._lists.get(key)
        if not listed:
            listed = self._made(key := asked + self._version_of(name), make)
        if paging.cursor and (listed.digest != digest or not listed.begins_line(offset)):
            raise Conflict("the list has changed since the cursor was given; leave it out to begin again")
        log_again(listed.warnings)
        entries: list[str] = []
        room = paging.max_bytes
        while len(entries) < paging.limit and (line := listed.line_at(offset)):
            if (room := room - len(line)) < 0 and entries:
                break
            entries.append(line.decode().rstrip())
            offset += len(line)
        next_cursor = cursors.encode(key, listed.digest, offset) if offset < listed.size else None
        return ListPage(listed.facts, entries, next_cursor)

    def _version_of(self, name: str) -> str:
        """This changes whenever any of the crawl's runs does."""
        latest = find_stored(self._cluster, name)
        state = [*map(mark_of, latest.store.runs(name)), latest.status and latest.status.fields.committed]
        return _hash(state)

    def _made(self, key: str, make: Callable[[], _List]) -> _List:
        """A caller that gives up and asks again finds the work of its first call."""
        try:
            with self._making.held(key, time.monotonic() + _WAIT_SECONDS):
                with self._lock:
                    listed = self._lists.get(key)
                listed = listed or make()
                with self._lock:
                    self._lists[key] = listed
                return listed
        except TimeoutError:
            raise LimitReached("this list is still being made; try again later") from None
