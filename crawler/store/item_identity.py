"""Tells whether a new run has an old item, even on another page, so that keeping it never doubles it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from hashlib import blake2b
from itertools import islice

from crawler.store.snapshots import Snapshot, SourcedItem

_CREATE_TABLES = """
CREATE TABLE marks (mark PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE pages_with_items (id INTEGER PRIMARY KEY);
"""
_SAMPLED_ITEMS = 2000
_SAMPLED_FIELDS = 30
_MAX_IDENTIFYING_FIELDS = 5
# Integers stay text, since Python refuses to read one of thousands of digits.
_decode = json.JSONDecoder(parse_int=str).decode


class NewItems:
    """An item is known by its --item-key. Without one, an item that is alone on its page is known by that.

    An item from a listing is known by any of its identifying fields. Those have a different value in each old
    item, and most of those values are found again in the new run.
    """

    def __init__(
        self, database: sqlite3.Connection, old: Snapshot, new: Snapshot, listed_types: Collection[str]
    ) -> None:
        self._database = database
        self.shares_keys = set(old.item_key()) == set(new.item_key())
        database.executescript(_CREATE_TABLES)
        samples = _distinct_values(old, listed_types) if listed_types else {}
        self._fields = {type: list(fields) for type, fields in samples.items()}
        for item in new.sourced_items():
            if item.kept_from is None:
                database.execute("INSERT OR IGNORE INTO pages_with_items VALUES (?)", (item.page,))
                database.executemany("INSERT OR IGNORE INTO marks VALUES (?)", zip(self._marks_of(item)))
        self._fields = {
            type: [name for name, marks in fields.items() if sum(map(self._has_mark, marks)) > len(marks) / 2]
            for type, fields in samples.items()
        }

    def has(self, old: SourcedItem) -> bool:
        return any(map(self._has_mark, self._marks_of(old)))

    def can_identify(self, old: SourcedItem) -> bool:
        """Whether `has` would find this item even if it had changed."""
        return bool((self.shares_keys and old.key) or self._fields.get(old.type))

    def came_from(self, page: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM pages_with_items WHERE id = ?", (page,)).fetchone())

    def _marks_of(self, item: SourcedItem) -> Iterator[bytes]:
        """Two items that share a mark are the same item."""
        if self.shares_keys and item.key:
            yield item.key.encode()
        elif item.type in self._fields:
            yield _mark(item.type, None, item.data)
            marks = _marks_by_field(item)
            yield from (marks[name] for name in self._fields[item.type] if name in marks)

    def _has_mark(self, mark: bytes) -> bool:
        return bool(self._database.execute("SELECT 1 FROM marks WHERE mark = ?", (mark,)).fetchone())


def _distinct_values(run: Snapshot, types: Collection[str]) -> dict[str, dict[str, set[bytes]]]:
    """For each type, the fields that have a different value in each sampled item, with those values."""
    counts = dict.fromkeys(types, 0)
    values: dict[str, dict[str, set[bytes]]] = {type: defaultdict(set) for type in types}
    for item in run.sourced_items():
        if counts.get(item.type, _SAMPLED_ITEMS) < _SAMPLED_ITEMS and not item.is_from_failure:
            counts[item.type] += 1
            for name, mark in _marks_by_field(item).items():
                if name in values[item.type] or len(values[item.type]) < _SAMPLED_FIELDS:
                    values[item.type][name].add(mark)
            if min(counts.values()) == _SAMPLED_ITEMS:
                break
    distinct = {
        type: [(name, marks) for name, marks in fields.items() if len(marks) == counts[type]]
        for type, fields in values.items()
    }
    return {type: dict(islice(fields, _MAX_IDENTIFYING_FIELDS)) for type, fields in distinct.items()}


def _marks_by_field(item: SourcedItem) -> dict[str, bytes]:
    fields = _decode(item.data).items()
    return {name: _mark(item.type, name, value) for name, value in fields if value and isinstance(value, str)}


def _mark(type: str, field: str | None, value: str) -> bytes:
    return blake2b(ascii((type, field, value)).encode(), digest_size=16).digest()
