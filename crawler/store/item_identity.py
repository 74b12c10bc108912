"""Tells whether a new run has an old item, even on another page, so that keeping it never doubles it."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import NamedTuple

from crawler.store.snapshots import Snapshot, SourcedItem

_CREATE_TABLES = """
CREATE TABLE fingerprints (fingerprint PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE pages_with_items (id INTEGER PRIMARY KEY);
"""
_SAMPLED_ITEMS = 2000
_MAX_TYPES = 50
_MAX_FIELDS = 20
_NAME_OF_AN_ID = re.compile(r"(?i:(^|[\W_])(id|sku|url|link|href|key|code|isbn|ean|gtin|slug))$|[a-z]I[dD]$")
_NAME_OF_A_COUNT = re.compile("rank|pos|index|order|price|cost|amount|count|score|^(n|no)$", re.IGNORECASE)
# Such as "12", "9.99 EUR" or "Rank 12".
_NUMBER_WITH_UNIT = re.compile(r"\W*([^\W\d]+\W+)?\d[\d\W]*([^\W\d]+\W*)?")
# Numbers stay text, since Python refuses to read an integer of thousands of digits.
_decode = json.JSONDecoder(parse_int=str, parse_float=str).decode


class _Value(NamedTuple):
    fingerprint: bytes
    is_number: bool


class NewItems:
    """An item is recognised by its --item-key or, without one, by any of its identifying fields.

    Such a field is an id or a text that tells the old items apart. Many of its values must be in the new
    run too, which rules out a time or a token that is new in every run.
    """

    def __init__(self, database: sqlite3.Connection, old: Snapshot, new: Snapshot) -> None:
        self._database = database
        self.shares_keys = set(old.item_key()) == set(new.item_key())
        database.executescript(_CREATE_TABLES)
        samples = _samples_by_type(old)
        distinct = {type: _distinct_fields(sample) for type, sample in samples.items()}
        self._fields = {type: list(fields) for type, fields in distinct.items()}
        for item in new.sourced_items():
            if item.kept_from is None:
                database.execute("INSERT OR IGNORE INTO pages_with_items VALUES (?)", (item.page,))
                database.executemany(
                    "INSERT OR IGNORE INTO fingerprints VALUES (?)", zip(self._fingerprints(item))
                )
        for type, fields in distinct.items():
            lasting = {name: values for name, values in fields.items() if self._has_many(values)}
            self._fields[type] = _identifying(lasting, next(iter(samples[type][0]), None))

    def _has_many(self, values: set[_Value]) -> bool:
        return sum(self._has(value.fingerprint) for value in values) > len(values) / 4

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


def _samples_by_type(run: Snapshot) -> dict[str, list[dict[str, _Value]]]:
    """For the first items of each type, their fields that hold a text or a number."""
    samples: dict[str, list[dict[str, _Value]]] = {}
    for item in run.sourced_items():
        if item.is_from_failure or (item.type not in samples and len(samples) == _MAX_TYPES):
            continue
        if len(sample := samples.setdefault(item.type, [])) < _SAMPLED_ITEMS:
            sample.append(_values_of(item.data, item.type, item.url))
    return samples


def identifying_fields(items: Iterable[str]) -> list[str]:
    """The fields that seem to tell these items apart. They are given as JSON, and should be of one type."""
    sample = [_values_of(item, "", None) for item in islice(items, _SAMPLED_ITEMS)]
    return _identifying(_distinct_fields(sample), next(iter(sample[0]), None)) if sample else []


def _values_of(item: str, type: str, page_url: str | None) -> dict[str, _Value]:
    return {
        name: _Value(_fingerprint(type, name, value), _is_number(value))
        for name, value in islice(_decode(item).items(), _MAX_FIELDS)
        # The URL of its own page is just what changes when an item moves.
        if value and isinstance(value, str) and value != page_url
    }


def _is_number(value: str) -> bool:
    return len(value) < 30 and bool(_NUMBER_WITH_UNIT.fullmatch(value))


def _distinct_fields(sample: list[dict[str, _Value]]) -> dict[str, set[_Value]]:
    """The fields that tell these items apart, each with its values. A few items may be listed twice."""
    values: dict[str, set[_Value]] = defaultdict(set)
    for item in sample:
        for name, value in item.items():
            values[name].add(value)
    # An item that is listed twice has two ranks, so such numbers do not make two items different.
    ranks = {name for name, found in values.items() if len(found) == len(sample) and _are_numbers(found)}
    different = {tuple(value for name, value in item.items() if name not in ranks) for item in sample}
    enough = max(len(different) * 0.99, len(sample) * 0.75)
    return {name: found for name, found in values.items() if len(found) >= enough}


def _identifying(fields: dict[str, set[_Value]], first_field: str | None) -> list[str]:
    """The ids among these distinct fields, or else the item's first field, or else its first text.

    A price or a rank may be distinct too, but another item can take it over.
    """
    ids = [name for name in fields if _NAME_OF_AN_ID.search(name)]
    texts = [name for name, values in fields.items() if name in ("name", "title") or not _are_numbers(values)]
    leading = [name for name in fields if name == first_field]
    is_named_first = leading and not _NAME_OF_A_COUNT.search(leading[0])
    return ids or (leading if is_named_first else texts[:1])


def _are_numbers(values: set[_Value]) -> bool:
    return 2 * sum(value.is_number for value in values) > len(values)


def _fingerprint(type: str, field: str | None, value: object) -> bytes:
    return blake2b(ascii((type, field, value)).encode(), digest_size=16).digest()
