"""What differs between the items of two runs.

Both runs are copied to a scratch SQLite file and compared there, so memory does not grow with them.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

from crawler.archive.removals import NEW, OLD, Removals, load_pages
from crawler.errors import CrawleryError, UsageError, suggestion
from crawler.store.queries import Snapshot

Item = dict[str, Any]

_ITEMS = """
CREATE TABLE items (n INTEGER PRIMARY KEY, side, page, place, key, digest, partner);
CREATE TABLE texts (n INTEGER PRIMARY KEY, data);
"""
# Items that share a key pair off in this order, so that each finds the one that is most like it.
_PASSES = ("key, digest, place", "key, digest", "key, place", "key")
_PAIR = """
CREATE TABLE ranked AS
    SELECT n, side, {by}, row_number() OVER (PARTITION BY side, {by} ORDER BY n) AS turn
    FROM items WHERE partner IS NULL;
CREATE INDEX ranked_alike ON ranked (side, {by}, turn);
CREATE TABLE pairs (n INTEGER PRIMARY KEY, partner);
INSERT INTO pairs SELECT a.n, b.n FROM ranked a JOIN ranked b USING ({by}, turn) WHERE b.side = 1 - a.side;
UPDATE items SET partner = (SELECT partner FROM pairs WHERE n = items.n) WHERE n IN (SELECT n FROM pairs);
DROP TABLE ranked;
DROP TABLE pairs;
"""
_DIFFERING = """
SELECT a.side, a.n, a.partner, a.page FROM items a LEFT JOIN items b ON b.n = a.partner
WHERE a.partner IS NULL OR (a.side = 1 AND a.digest != b.digest) ORDER BY a.side DESC, a.place, a.n
"""
_ITEM = """
SELECT data, url, depth, referrer FROM items JOIN texts USING (n)
JOIN pages ON pages.side = items.side AND pages.id = items.page WHERE n = ?
"""
_MOST_NAMES = 1000
_canonical = json.JSONEncoder(sort_keys=True).encode


@dataclass(frozen=True)
class Change:
    change: Literal["added", "changed", "removed"]
    # The item's page: in the newer run, unless it was removed.
    url: str
    # The names of the fields that differ, if it changed.
    fields: list[str]
    old: Item | None
    new: Item | None


@contextmanager
def compared(
    old: Snapshot, new: Snapshot, *, new_is_complete: bool, keys: Sequence[str], ignored: Sequence[str] = ()
) -> Iterator["Comparison"]:
    try:
        # With no name, SQLite makes a private file that vanishes with the process.
        with closing(sqlite3.connect("")) as scratch:
            scratch.executescript(f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000; {_ITEMS}")
            load_pages(scratch, old, new)
            comparison = Comparison(scratch, Removals(scratch, new_is_complete), keys, ignored)
            comparison.load(old, new)
            yield comparison
    except sqlite3.OperationalError as error:
        raise CrawleryError(
            f"cannot compare the runs in a temporary file: {error}; free some space, or set TMPDIR"
        ) from None


class Comparison:
    def __init__(
        self, scratch: sqlite3.Connection, removals: Removals, keys: Sequence[str], ignored: Sequence[str]
    ) -> None:
        self._scratch, self._removals = scratch, removals
        self._keys, self._ignored = keys, set(ignored)
        # Items of the old run that the new one lacks, but could not have seen. Counted by `changes`.
        self.unchecked = 0
        # Fields to ignore that no item has, each with a hint at what was meant. Found by `load`.
        self.unknown: dict[str, str] = {}

    def load(self, old: Snapshot, new: Snapshot) -> None:
        names: set[str] = set()
        unseen = {*self._keys, *self._ignored}
        for side, run in ((OLD, old), (NEW, new)):
            for page, text in run.items_by_page():
                item = json.loads(text)
                self._add(side, page, item, text)
                if unseen:
                    unseen -= item.keys()
                    names |= item.keys() if len(names) < _MOST_NAMES else set()
        for name in sorted(unseen) if names else ():
            hint = suggestion(name, names) or f"; they have {', '.join(sorted(names)[:20])}"
            if name in self._keys:
                raise UsageError(f'--key is "{name}", but no item has that field{hint}')
            self.unknown[name] = hint
        for by in _PASSES:
            self._scratch.executescript(_PAIR.format(by=by))

    def _add(self, side: int, page: int, item: Item, text: str) -> None:
        query = "SELECT place, depth, referrer FROM pages WHERE side = ? AND id = ?"
        place, depth, referrer = self._scratch.execute(query, (side, page)).fetchone()
        values = [item.get(name) for name in self._keys]
        key = _digest(values) if any(value is not None for value in values) else place
        passing = self._passing(item, depth, referrer)
        digest = _digest({name: value for name, value in item.items() if name not in passing})
        row = self._scratch.execute(
            "INSERT INTO items (side, page, place, key, digest) VALUES (?, ?, ?, ?, ?)",
            (side, page, place, key, digest),
        )
        self._scratch.execute("INSERT INTO texts VALUES (?, ?)", (row.lastrowid, text))

    def _passing(self, item: Item, depth: int, referrer: str | None) -> set[str]:
        """The fields that say how the crawl came to an item. A cupboard's depth is not one of them."""
        of_the_crawl = {
            "fetched_at": True,
            "depth": item.get("depth", depth) == depth,
            "referrer": item.get("referrer", referrer) == referrer,
            "seed": str(item.get("seed", "http://")).startswith(("http://", "https://")),
        }
        return self._ignored | {name for name, is_so in of_the_crawl.items() if is_so}

    def crowded(self) -> tuple[str, int] | None:
        """A page with an item whose key others in its run have too, and how many share it."""
        query = """
            SELECT url, size FROM (SELECT side, min(page) AS id, count(*) AS size FROM items
                GROUP BY side, key HAVING size > 1 ORDER BY size DESC LIMIT 1) JOIN pages USING (side, id)"""
        found: tuple[str, int] | None = self._scratch.execute(query).fetchone()
        return found

    def changes(self) -> Iterator[Change]:
        """Added and changed items, then removed ones, each by the URL of their page."""
        for side, n, partner, page in self._scratch.execute(_DIFFERING):
            item, url, passing = self._item(n)
            if side == OLD and self._removals.is_gone(page):
                yield Change("removed", url, [], item, None)
            elif side == OLD:
                self.unchecked += 1
            elif partner is None:
                yield Change("added", url, [], None, item)
            else:
                old, _, passing_before = self._item(partner)
                names = (name for name in item | old if name not in passing & passing_before)
                if fields := [name for name in names if _value(old, name) != _value(item, name)]:
                    yield Change("changed", url, fields, old, item)

    def _item(self, n: int) -> tuple[Item, str, set[str]]:
        text, url, depth, referrer = self._scratch.execute(_ITEM, (n,)).fetchone()
        item = json.loads(text)
        return item, url, self._passing(item, depth, referrer)


def _value(item: Item, name: str) -> str | None:
    # As JSON, since to Python true is equal to 1.
    return _canonical(item[name]) if name in item else None


def _digest(value: object) -> bytes:
    return blake2b(_canonical(value).encode(), digest_size=16).digest()
