"""Finds the items that were added, changed or removed between two runs.

Both runs are copied to a temporary SQLite file and compared there, so memory does not grow with them.
Each item is matched with at most one item of the other run that has the same key. The key is the item's
--key fields, or else the --item-key fields of either run, or else its page's URL.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

from crawler.errors import UsageError, suggestion
from crawler.model.spellings import normalized
from crawler.model.urls import canonical
from crawler.store.removals import Fate, Removals
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import Snapshot, SourcedItem

Item = dict[str, Any]

# The values of the `side` column, which says which of the two runs a row is from.
OLD, NEW = 0, 1

# `digest` is a hash of the compared fields, and `partner` is the id of the matching item on the other side.
# The JSON has a table of its own, so that matching does not have to read it.
_CREATE_TABLES = """
CREATE TABLE items (id INTEGER PRIMARY KEY, side, canonical_url, spelling, key, digest, partner);
CREATE TABLE texts (id INTEGER PRIMARY KEY, data, url, depth, referrer, page, type, missing_runs);
"""
# Items are matched in passes, from the strictest to the loosest, so that each finds the most similar one.
_MATCH_PASSES = ("key, digest, canonical_url", "key, digest", "key, spelling", "key, canonical_url", "key")
# Among the unmatched items that are equal in these columns, the nth old one is matched with the nth new one.
_MATCH = """
CREATE TABLE ranked AS
    SELECT id, side, {columns}, row_number() OVER (PARTITION BY side, {columns} ORDER BY id) AS position
    FROM items WHERE partner IS NULL;
CREATE INDEX ranked_by_columns ON ranked (side, {columns}, position);
CREATE TABLE pairs (id INTEGER PRIMARY KEY, partner);
INSERT INTO pairs
    SELECT a.id, b.id FROM ranked a JOIN ranked b USING ({columns}, position) WHERE b.side = 1 - a.side;
UPDATE items SET partner = (SELECT partner FROM pairs WHERE id = items.id) WHERE id IN (SELECT id FROM pairs);
DROP TABLE ranked;
DROP TABLE pairs;
"""
# A run under `Identity.V1` may have an item twice, from two spellings of one URL. The spare one is no change.
_DROP_SPARE_SPELLINGS = """
CREATE TABLE matched AS SELECT DISTINCT side, canonical_url, key, spelling FROM items WHERE partner NOT NULL;
CREATE INDEX matched_by_url ON matched (side, canonical_url, key);
DELETE FROM items WHERE partner IS NULL AND EXISTS (
    SELECT 1 FROM matched
    WHERE (side, canonical_url, key) = (items.side, items.canonical_url, items.key)
        AND spelling != items.spelling
);
"""
_SELECT_DIFFERENCES = f"""
SELECT a.side, a.id, a.partner FROM items a LEFT JOIN items b ON b.id = a.partner
WHERE a.partner IS NULL OR (a.side = {NEW} AND a.digest != b.digest)
ORDER BY a.side DESC, a.canonical_url, a.id
"""
# How many field names are collected, to suggest one when --key or --ignore is mistyped.
_MAX_FIELD_NAMES = 1000
_canonical_json = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class Change:
    change: Literal["added", "changed", "removed"]
    # The URL of the item's page in the newer run, or in the older run if the item was removed.
    url: str
    # The names of the fields that differ, if it changed.
    fields: list[str]
    old: Item | None
    new: Item | None


@contextmanager
def compare_runs(
    old: Snapshot, new: Snapshot, *, new_is_complete: bool, keys: Sequence[str], ignored: Sequence[str] = ()
) -> Iterator["Comparison"]:
    with scratch_database() as database:
        database.executescript(_CREATE_TABLES)
        removals = Removals(database, old.nodes(), new, new_is_complete=new_is_complete)
        comparison = Comparison(database, removals, keys, ignored)
        comparison.load(old, new)
        yield comparison


class Comparison:
    def __init__(
        self, database: sqlite3.Connection, removals: Removals, keys: Sequence[str], ignored: Sequence[str]
    ) -> None:
        self._database, self._removals = database, removals
        self.keys, self._ignored = keys, set(ignored)
        # How many old items are missing from pages that the new run failed or never reached.
        self.unchecked = 0
        self._listing_types: set[str] = set()
        self._new_has_kept = False
        # The --ignore fields that no item has, each with a hint at what was meant.
        self.unknown_ignored_fields: dict[str, str] = {}

    def load(self, old: Snapshot, new: Snapshot) -> None:
        self._new_has_kept = any(new.kept_nodes())
        names: set[str] = set()
        given_keys = self.keys
        unseen = {*given_keys, *self._ignored}
        self.keys = given_keys or new.item_key() or old.item_key()
        for side, run in ((OLD, old), (NEW, new)):
            self._listing_types |= run.listing_types()
            for source in run.sourced_items():
                item = json.loads(source.data)
                self._add(side, source, item)
                self.unchecked += side == NEW and source.kept_from is not None
                if unseen:
                    unseen -= item.keys()
                    names |= item.keys() if len(names) < _MAX_FIELD_NAMES else set()
        for name in sorted(unseen) if names else ():
            hint = suggestion(name, names) or f"; they have {', '.join(sorted(names)[:20])}"
            if name in given_keys:
                raise UsageError(f'--key is "{name}", but no item has that field{hint}')
            self.unknown_ignored_fields[name] = hint
        for columns in _MATCH_PASSES:
            self._database.executescript(_MATCH.format(columns=columns))
        self._database.executescript(_DROP_SPARE_SPELLINGS)

    def _add(self, side: int, source: SourcedItem, item: Item) -> None:
        url, depth, referrer = source.url, source.depth, source.referrer
        canonical_url, digest = normalized(url), digest_of(item, source, self._ignored)
        values = [canonical_url if (value := item.get(name)) == url else value for name in self.keys]
        key = _digest(values) if any(value is not None for value in values) else canonical_url
        row = self._database.execute(
            "INSERT INTO items (side, canonical_url, spelling, key, digest) VALUES (?, ?, ?, ?, ?)",
            (side, canonical_url, canonical(url), key, digest),
        )
        self._database.execute(
            "INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (row.lastrowid, source.data, url, depth, referrer, source.page, source.type, source.missing_runs),
        )

    def most_shared_key(self) -> tuple[str, int] | None:
        """Find the key that most items of one run share. Return a page that has it, and the item count."""
        # Items from different spellings of one URL count as one.
        query = """
            SELECT url, size FROM (
                SELECT min(id) AS id, sum(copies) AS size FROM (
                    SELECT side, key, min(id) AS id, max(copies) AS copies FROM (
                        SELECT side, key, canonical_url, min(id) AS id, count(*) AS copies FROM items
                        GROUP BY side, key, canonical_url, spelling
                    ) GROUP BY side, key, canonical_url
                ) GROUP BY side, key HAVING size > 1 ORDER BY size DESC LIMIT 1
            ) JOIN texts USING (id)"""
        found: tuple[str, int] | None = self._database.execute(query).fetchone()
        return found

    def changes(self) -> Iterator[Change]:
        """Yield the added and changed items, and then the removed ones, sorted by the URL of their page."""
        for side, id, partner in self._database.execute(_SELECT_DIFFERENCES):
            item, url, skipped = self._item(id)
            if side == OLD and self._is_gone(id):
                yield Change("removed", url, [], item, None)
            elif side == OLD:
                self.unchecked += 1
            elif partner is None:
                yield Change("added", url, [], None, item)
            else:
                old, old_url, skipped_in_old = self._item(partner)
                if fields := differing_fields(old, old_url, item, url, skipped & skipped_in_old):
                    yield Change("changed", url, fields, old, item)

    def _is_gone(self, id: int) -> bool:
        query = "SELECT page, type, missing_runs FROM texts WHERE id = ?"
        page, type, missing_runs = self._database.execute(query, (id,)).fetchone()
        fate = self._removals.fate_of_item(page, missing_runs, is_from_listing=type in self._listing_types)
        # The new run has not kept this item, so no later comparison could list it as removed.
        return fate is Fate.GONE or (fate is Fate.MAY_HAVE_MOVED and self._new_has_kept)

    def _item(self, id: int) -> tuple[Item, str, set[str]]:
        query = "SELECT data, url, depth, referrer FROM texts WHERE id = ?"
        text, url, depth, referrer = self._database.execute(query, (id,)).fetchone()
        item = json.loads(text)
        return item, url, self._ignored | crawl_fields(item, depth, referrer)


def crawl_fields(item: Item, depth: int, referrer: str | None) -> set[str]:
    """The fields that only say how the crawl got to the item, and so are not compared.

    An item's own `depth` field, such as a product's size, is still compared.
    """
    describes_crawl = {
        "fetched_at": True,
        # The built-in spider has this from the server, which may give a new time to an unchanged page.
        "modified_at": {"fetched_at", "seed", "content"} <= item.keys(),
        "depth": item.get("depth", depth) == depth,
        "referrer": item.get("referrer", referrer) == referrer,
        "seed": str(item.get("seed", "http://")).startswith(("http://", "https://")),
    }
    return {name for name, skip in describes_crawl.items() if skip}


def digest_of(item: Item, source: SourcedItem, ignored: Set[str] = frozenset()) -> bytes:
    """A hash of the fields that are compared."""
    skipped = ignored | crawl_fields(item, source.depth, source.referrer)
    return _digest(
        {name: value for name, value in _comparable(item, source.url).items() if name not in skipped}
    )


def differing_fields(old: Item, old_url: str, new: Item, new_url: str, skipped: Set[str]) -> list[str]:
    before, after = _comparable(old, old_url), _comparable(new, new_url)
    names = (name for name in new | old if name not in skipped)
    return [name for name in names if _field_as_json(before, name) != _field_as_json(after, name)]


def _comparable(item: Item, url: str) -> Item:
    """A field that holds the page's own URL has not changed if only its spelling has."""
    return {name: normalized(url) if value == url else value for name, value in item.items()}


def _field_as_json(item: Item, name: str) -> str | None:
    # Values are compared as JSON, because in Python True equals 1.
    return _canonical_json(item[name]) if name in item else None


def _digest(value: object) -> bytes:
    return blake2b(_canonical_json(value).encode(), digest_size=16).digest()
