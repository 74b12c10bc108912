"""Items as rows, each with the key by which a table or a webhook's receiver knows it from run to run."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from crawler.model.spellings import normalized
from crawler.store.snapshots import Snapshot, SourcedItem

is_row_key = re.compile("[0-9a-f]{32}").fullmatch

# This counts how many items without a key each page has given so far, for each type.
_COUNT = "INSERT INTO counts VALUES (?, 1) ON CONFLICT (page) DO UPDATE SET count = count + 1 RETURNING count"


class KeyedItem(NamedTuple):
    key: str
    item: SourcedItem


def all_rows(run: Snapshot, scratch: sqlite3.Connection) -> Iterator[KeyedItem]:
    """An item without an --item-key is known by its page's URL, and by its place among that page's items."""
    scratch.execute("CREATE TABLE counts (page PRIMARY KEY, count)")
    for item in run.sourced_items():
        if not (key := item.key):
            page = _page_name(item.url, item.type)
            [(place,)] = scratch.execute(_COUNT, (page,)).fetchall()
            key = _key_by_page(page, place)
        yield KeyedItem(key, item)


def rows_after(run: Snapshot, id: int, limit: int, max_bytes: int, *, is_running: bool) -> list[KeyedItem]:
    """The next of the run's own items, with the keys that `all_rows` gives them."""
    items, counts, rows = run.own_items_after(id, limit, max_bytes, is_running=is_running), Counter[str](), []
    if page_ids := list({item.page for item in items if not item.key}):
        for url, type, count in run.keyless_counts(page_ids, id):
            counts[_page_name(url, type)] += count
    for item in items:
        if not (key := item.key):
            counts[page := _page_name(item.url, item.type)] += 1
            key = _key_by_page(page, counts[page])
        rows.append(KeyedItem(key, item))
    return rows


def _page_name(url: str, type: str) -> str:
    return ascii((normalized(url), type))


def _key_by_page(page: str, place: int) -> str:
    return blake2b(f"{page} {place}".encode(), digest_size=16).hexdigest()
