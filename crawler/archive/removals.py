"""Whether an item that a run lacks is gone from the site, or was only not seen."""

import sqlite3
from typing import NamedTuple

from crawler.model.record import Record
from crawler.reasons import Reason
from crawler.store.queries import Snapshot
from crawler.store.tables import url_key

OLD, NEW = 0, 1

# `place` and `target` are canonical URLs. `is_read` says that the site gave its answer about the page.
_TABLES = """
CREATE TABLE pages (
    side, id, parent, place, method, target, is_read, reason, url, depth, referrer, PRIMARY KEY (side, id)
);
CREATE TABLE refused (place PRIMARY KEY);
CREATE TABLE verdicts (id INTEGER PRIMARY KEY, is_gone);
"""
# A page that is new and could not be read may lead to anything, so the pages above it prove no link gone.
_CLOUDED = """
CREATE INDEX pages_by_place ON pages (side, place);
CREATE TABLE clouded (id INTEGER PRIMARY KEY);
WITH RECURSIVE above (id) AS (
    SELECT parent FROM pages p WHERE side = 1 AND NOT is_read AND reason IS NOT 'robots' AND NOT EXISTS (
        SELECT 1 FROM pages WHERE side = 0 AND id = p.id
    ) AND (method != 'GET' OR NOT EXISTS (SELECT 1 FROM pages WHERE side = 0 AND place = p.place))
    UNION SELECT parent FROM above CROSS JOIN pages ON side = 1 AND pages.id = above.id
)
INSERT INTO clouded SELECT id FROM above WHERE id IS NOT NULL;
"""
_PAGES = "SELECT id, parent, place, method, target, is_read FROM pages WHERE side = ? AND "
_GONE = (404, 410)


class _Page(NamedTuple):
    id: int
    parent: int | None
    place: str
    method: str
    target: str | None
    is_read: bool


def load_pages(scratch: sqlite3.Connection, old: Snapshot, new: Snapshot) -> None:
    scratch.executescript(_TABLES)
    for side, run in ((OLD, old), (NEW, new)):
        rows = ((side, *_row(record)) for record in run.records())
        scratch.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    scratch.executemany(
        "INSERT OR IGNORE INTO refused VALUES (?)", ((url_key(u),) for u in new.refused_urls())
    )
    scratch.executescript(_CLOUDED)


def _row(record: Record) -> tuple[object, ...]:
    is_read = (
        record.outcome == "done"
        or record.status in _GONE
        or record.reason == Reason.NO_HTTPS
        or (record.reason == Reason.NO_SITEMAP and record.status == 200)
    )
    target = record.location and url_key(record.location)
    page = _Page(record.id, record.parent, url_key(record.url), record.method, target, is_read)
    return *page, record.reason, record.url, record.depth, record.referrer


class Removals:
    def __init__(self, scratch: sqlite3.Connection, new_is_complete: bool) -> None:
        self._scratch = scratch
        self._is_complete = new_is_complete

    def is_gone(self, old_id: int) -> bool:
        """Whether the new run would have given this old page's items, if the site still had them."""
        (page,) = self._pages(OLD, "id = ?", old_id)
        if again := self._again(page):
            return self._read_through(again) is not None
        # In a run that was cut short, it may be among the requests that were never made.
        return self._is_complete and self._is_unlinked(page)

    def _is_unlinked(self, page: _Page) -> bool:
        """Go up the pages that led to one, to the first that the new run met, and see if it read that."""
        path: set[int] = set()
        while (verdict := self._verdict_at(page)) is None:
            path.add(page.id)
            parents = [] if page.parent in path else self._pages(OLD, "id = ?", page.parent)
            if not parents:
                # A seed that the new run was not given.
                verdict = False
                break
            page = parents[0]
        # Remembered, or each page of a long chain would go up all of it.
        self._scratch.executemany("INSERT INTO verdicts VALUES (?, ?)", ((id, verdict) for id in path))
        return verdict

    def _verdict_at(self, page: _Page) -> bool | None:
        if known := self._scratch.execute("SELECT is_gone FROM verdicts WHERE id = ?", (page.id,)).fetchone():
            return bool(known[0])
        if again := self._again(page):
            read = self._read_through(again)
            return read is not None and not any(self._has("clouded", "id", id) for id in read)
        # The link is still there, and a limit or the scope kept the new run from following it.
        return False if self._has("refused", "place", page.place) else None

    def _again(self, old: _Page) -> list[_Page]:
        """The same request in the new run or, failing that, the same page for a parser of another name."""
        same = self._pages(NEW, "id = ?", old.id)
        if same or old.method != "GET":
            return same
        others = self._pages(NEW, "place = ? AND method = 'GET'", old.place)
        return [page for page in others if not self._pages(OLD, "id = ?", page.id)]

    def _read_through(self, pages: list[_Page]) -> set[int] | None:
        """The ids of these pages and of all that they redirect to, or None if any was not read."""
        read: set[int] = set()
        waiting = list(pages)
        while waiting:
            page = waiting.pop()
            if not page.is_read:
                return None
            if page.id not in read and page.target:
                if not (targets := self._pages(NEW, "place = ?", page.target)):
                    return None
                waiting += targets
            read.add(page.id)
        return read

    def _pages(self, side: int, condition: str, value: object) -> list[_Page]:
        return [_Page(*row) for row in self._scratch.execute(_PAGES + condition, (side, value))]

    def _has(self, table: str, column: str, value: object) -> bool:
        return bool(self._scratch.execute(f"SELECT 1 FROM {table} WHERE {column} = ?", (value,)).fetchone())
