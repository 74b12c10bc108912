"""The bodies of a webhook's events. docs/unattended.md shows them. Items go in as they were stored."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from crawler.export.rows import KeyedItem
from crawler.model.health import Health
from crawler.model.record import StoredRun

# Express, for one, refuses a body of over 100 kB by default. A larger item has an event to itself.
MAX_BYTES = 60_000
MAX_ITEMS = 200

T = TypeVar("T")


class Event(NamedTuple):
    id: str
    body: str


def in_batches(entries: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """As many entries at a time as fit in one event."""
    batch: list[T] = []
    size = 0
    for entry in entries:
        if batch and (len(batch) == MAX_ITEMS or size + size_of(entry) > MAX_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += size_of(entry)
    if batch:
        yield batch


def ping(crawl: str) -> Event:
    return _event("ping", {"crawl": crawl})


def items(run: StoredRun, rows: Iterable[KeyedItem]) -> Event:
    listed = (_object({"key": key, "url": item.url, "type": item.type}, item=item.data) for key, item in rows)
    return _event("run.items", {"crawl": run.crawl, "run": run.number}, items=f"[{','.join(listed)}]")


def change(key: str, url: str, type: str, fields: list[str], old: str | None, new: str | None) -> str:
    """One entry for `changes`. `old` and `new` are items, as JSON."""
    kind = "changed" if old and new else "added" if new else "removed"
    values = {"change": kind, "key": key, "url": url, "type": type, "fields": fields}
    return _object(values, old=old or "null", new=new or "null")


def changes(run: StoredRun, listed: Iterable[str]) -> Event:
    return _event("run.changes", {"crawl": run.crawl, "run": run.number}, changes=f"[{','.join(listed)}]")


def finished(run: StoredRun, health: Health | None, *, is_applied: bool) -> Event:
    """`is_applied` says whether the changes so far have made the receiver's rows those of this run."""
    verdict = run.ending.verdict if run.ending else health.outcome if health else "unfinished"
    values = {
        "crawl": run.crawl,
        "run": run.number,
        "verdict": verdict,
        "published": is_applied,
        "problem": run.ending.problem if run.ending else None,
        "health": health.exported() if health else None,
    }
    return _event("run.finished", values)


def _event(type: str, values: Mapping[str, object], **as_json: str) -> Event:
    head = {"type": type, "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds")}
    return Event(f"msg_{os.urandom(16).hex()}", _object(head, data=_object(values, **as_json)))


def _object(values: Mapping[str, object], **as_json: str) -> str:
    """A JSON object. The keywords are further members, whose values are JSON already."""
    members = {name: json.dumps(value) for name, value in values.items()} | as_json
    return "{" + ",".join(f'"{name}":{text}' for name, text in members.items()) + "}"
