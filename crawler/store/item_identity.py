"""Tells whether a new run has an old item, even on another page, so that keeping it never doubles it."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b

from crawler.store.snapshots import Snapshot, SourcedItem

_CREATE_TABLES = """
CREATE TABLE fingerprints (fingerprint PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE pages_with_items (id INTEGER PRIMARY KEY);
"""
_SAMPLED_ITEMS = 2000
_MAX_TYPES = 50
_MAX_FIELDS = 20
_NAME_OF_AN_ID = re.compile(r"(?i:(^|[\W_])(id|sku|url|link|href|key|code|isbn|ean|gtin|slug))$|[a-z]I[dD]$")
# A price or a rank may be unique too, but another item can take it over.
_NUMBER_WITH_UNIT = re.compile(r"\W*(\w{1,3}\W+)?[\d\W]*\d[\d\W]*([^\W\d]{1,3}\W*)?")
# Integers stay text, since Python refuses to read one of thousands of digits.
_decode = json.JSONDecoder(parse_int=str).decode


class NewItems:
    """An item is recognised by its --item-key or, without one, by any of its identifying fields.

    Such a field is an id or a text that tells the old items apart. Many of its values must be in the new
    run too, which rules out a time or a token that is new in every run.
    """

    def __init__(self, database: sqlite3.Connection, old: Snapshot, new: Snapshot) -> None:
        self._database = database
        self.shares_keys = set(old.item_key()) == set(new.item_key())
        database.executescript(_CREATE_TABLES)
        samples = {type: _distinct_fields(sample) for type, sample in _samples_by_type(old).items()}
        self._fields = {type: list(fields) for type, fields in samples.items()}
        for item in new.sourced_items():
            if item.kept_from is None:
                database.execute("INSERT OR IGNORE INTO pages_with_items VALUES (?)", (item.page,))
                database.executemany(
                    "INSERT OR IGNORE INTO fingerprints VALUES (?)", zip(self._fingerprints(item))
                )
        self._fields = {
            type: [name for name, values in fields.items() if sum(map(self._has, values)) > len(values) / 4]
            for type, fields in samples.items()
        }

    def has(self, old: SourcedItem) -> bool:
        return any(map(self._has, self._fingerprints(old)))

    def has_key(self, old: SourcedItem) -> bool:
        return bool(self.shares_keys and old.key)

    def can_recognise(self, old: SourcedItem) -> bool:
        """Whether `has` would find this item by its fields even if it had changed."""
        return bool(self._fields.get(old.type))

    def came_from(self, page: int) -> bool:
        return bool(self._database.execute("SELECT 1 FROM pages_with_items WHERE id = ?", (page,)).fetchone())

    def _fingerprints(self, item: SourcedItem) -> Iterator[bytes]:
        """Two items that share one of these are the same item."""
        if self.shares_keys and item.key:
            yield item.key.encode()
            return
        yield _fingerprint(item.type, None, item.data)
        if names := self._fields.get(item.type):
            values = _decode(item.data)
            yield from (_fingerprint(item.type, name, values[name]) for name in names if values.get(name))

    def _has(self, fingerprint: bytes) -> bool:
        query = "SELECT 1 FROM fingerprints WHERE fingerprint = ?"
        return bool(self._database.execute(query, (fingerprint,)).fetchone())


def _samples_by_type(run: Snapshot) -> dict[str, list[dict[str, bytes]]]:
    """For the first items of each type, the fingerprint of each field that could identify the item."""
    samples: dict[str, list[dict[str, bytes]]] = defaultdict(list)
    for item in run.sourced_items():
        has_room = (
            len(samples[item.type]) < _SAMPLED_ITEMS if item.type in samples else len(samples) < _MAX_TYPES
        )
        if has_room and not item.is_from_failure:
            fields = [field for field in _decode(item.data).items() if _could_identify(*field)][:_MAX_FIELDS]
            samples[item.type].append({name: _fingerprint(item.type, name, value) for name, value in fields})
    return samples


def _could_identify(name: str, value: object) -> bool:
    if not (isinstance(value, str) and value):
        return False
    is_number = len(value) < 30 and _NUMBER_WITH_UNIT.fullmatch(value)
    return bool(_NAME_OF_AN_ID.search(name)) or not is_number


def _distinct_fields(sample: list[dict[str, bytes]]) -> dict[str, set[bytes]]:
    """The fields that tell these items apart, each with its values. A few items may be listed twice."""
    different_items = len({tuple(item.values()) for item in sample})
    values: dict[str, set[bytes]] = defaultdict(set)
    for item in sample:
        for name, value in item.items():
            values[name].add(value)
    enough = max(different_items * 0.99, len(sample) * 0.75)
    return {name: found for name, found in values.items() if len(found) >= enough}


def _fingerprint(type: str, field: str | None, value: object) -> bytes:
    return blake2b(ascii((type, field, value)).encode(), digest_size=16).digest()
