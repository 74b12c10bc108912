"""Decides whether an item that the new run lacks is gone from the site, or was only not seen."""

import sqlite3
from typing import NamedTuple

from crawler.model.file_links import ASSET_PARSER, FILE_PARSER
from crawler.model.record import Record
from crawler.model.spellings import normalized
from crawler.model.urls import canonical
from crawler.reasons import Reason
from crawler.store.queries import Snapshot

# The values of the `side` column, which says which of the two runs a row is from.
OLD, NEW = 0, 1

# `canonical_url` is equal for all spellings of a page's URL. `spelling` keeps apart those that a run under
# `Identity.V1` took for different pages. `refused` has the links that the new run did not follow.
# `verdicts` memoises `Removals._is_unlinked`.
_CREATE_TABLES = """
CREATE TABLE pages (
    side, id, parent, canonical_url, method, redirect_target, is_conclusive, spelling,
    reason, url, depth, referrer, PRIMARY KEY (side, id)
);
CREATE TABLE refused (canonical_url PRIMARY KEY);
CREATE TABLE verdicts (id INTEGER PRIMARY KEY, is_gone);
"""
# A new page that failed to load may hold a link that seems to be missing. So a link that has disappeared
# from one of that page's ancestors does not prove that the link's target was removed.
_FIND_ANCESTORS_OF_FAILURES = f"""
CREATE INDEX pages_by_url ON pages (side, canonical_url);
CREATE TABLE ancestors_of_failures (id INTEGER PRIMARY KEY);
WITH RECURSIVE ancestors (id) AS (
    SELECT parent FROM pages p
    WHERE side = {NEW} AND NOT is_conclusive AND reason IS NOT '{Reason.ROBOTS}'
        AND NOT EXISTS (SELECT 1 FROM pages WHERE side = {OLD} AND id = p.id)
        AND (method != 'GET'
            OR NOT EXISTS (SELECT 1 FROM pages WHERE side = {OLD} AND canonical_url = p.canonical_url))
    UNION SELECT parent FROM ancestors CROSS JOIN pages ON side = {NEW} AND pages.id = ancestors.id
)
INSERT INTO ancestors_of_failures SELECT id FROM ancestors WHERE id IS NOT NULL;
"""
_GONE_STATUSES = (404, 410)


class _Page(NamedTuple):
    id: int
    parent: int | None
    canonical_url: str
    method: str
    redirect_target: str | None
    # Whether the run learned what the site has at this URL: a page, a redirect, or certainly nothing.
    is_conclusive: bool
    spelling: str


def _row(record: Record) -> tuple[object, ...]:
    is_conclusive = (
        (record.outcome == "done" and record.reason != Reason.CUT_SHORT)
        or record.status in _GONE_STATUSES
        or record.reason == Reason.NO_HTTPS
        or (record.reason == Reason.NO_SITEMAP and record.status == 200)
    )
    # A duplicate stands for the other request that gave its page.
    location = record.url if record.reason == Reason.DUPLICATE else record.location
    target = location and normalized(location)
    page = _Page(
        record.id,
        record.parent,
        normalized(record.url),
        record.method,
        target,
        is_conclusive,
        canonical(record.url),
    )
    return *page, record.reason, record.url, record.depth, record.referrer


class Removals:
    def __init__(
        self, database: sqlite3.Connection, old: Snapshot, new: Snapshot, new_is_complete: bool
    ) -> None:
        """Copy both runs' records to the database's table `pages`."""
        self._database = database
        self._new_is_complete = new_is_complete
        database.executescript(_CREATE_TABLES)
        for side, run in ((OLD, old), (NEW, new)):
            # A file has no links, so one that failed hides no page.
            rows = (
                (side, *_row(record))
                for record in run.records()
                if record.parser not in (FILE_PARSER, ASSET_PARSER)
            )
            database.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        refused = ((normalized(url),) for url in new.refused_urls())
        database.executemany("INSERT OR IGNORE INTO refused VALUES (?)", refused)
        database.executescript(_FIND_ANCESTORS_OF_FAILURES)

    def is_gone(self, old_id: int) -> bool:
        """Whether the new run would have given this old page's items, if the site still had them."""
        (page,) = self._pages(OLD, "id = ?", old_id)
        if new_pages := self._in_new_run(page):
            return self._follow_redirects(new_pages) is not None
        # If the new run stopped early, the page may be among the requests that it never made.
        return self._new_is_complete and self._is_unlinked(page)

    def _is_unlinked(self, page: _Page) -> bool:
        """Whether the site stopped linking to a page, judged by its nearest ancestor in the new run."""
        path: set[int] = set()
        while (verdict := self._verdict_at(page)) is None:
            path.add(page.id)
            parents = [] if page.parent in path else self._pages(OLD, "id = ?", page.parent)
            if not parents:
                # This is a seed that the new run was not given.
                verdict = False
                break
            page = parents[0]
        # Without the memo, each page of a long chain would walk up the whole chain.
        self._database.executemany("INSERT INTO verdicts VALUES (?, ?)", ((id, verdict) for id in path))
        return verdict

    def _verdict_at(self, page: _Page) -> bool | None:
        """Whether this old page's missing descendants are gone, or None if the new run never saw it."""
        query = "SELECT is_gone FROM verdicts WHERE id = ?"
        if known := self._database.execute(query, (page.id,)).fetchone():
            return bool(known[0])
        if new_pages := self._in_new_run(page):
            reached = self._follow_redirects(new_pages)
            return reached is not None and not any(
                self._has("ancestors_of_failures", "id", id) for id in reached
            )
        # The link is still there, and a limit or the scope kept the new run from following it.
        return False if self._has("refused", "canonical_url", page.canonical_url) else None

    def _in_new_run(self, old: _Page) -> list[_Page]:
        """Find the same request in the new run or, failing that, another that took its place at that URL."""
        same = self._pages(NEW, "id = ?", old.id)
        if same or old.method != "GET":
            return same
        others = self._pages(NEW, "canonical_url = ? AND method = 'GET'", old.canonical_url)
        # One that gave a page of its own at this very URL in the old run too is for some other parser.
        was_apart = f"reason IS NOT '{Reason.DUPLICATE}' AND id = ?"
        return [
            page
            for page in others
            if not any(before.spelling == old.spelling for before in self._pages(OLD, was_apart, page.id))
        ]

    def _follow_redirects(self, pages: list[_Page]) -> set[int] | None:
        """Return the ids of these pages and of all that they redirect to, or None if any is inconclusive."""
        reached: set[int] = set()
        waiting = list(pages)
        while waiting:
            page = waiting.pop()
            if not page.is_conclusive:
                return None
            if page.id not in reached and page.redirect_target:
                if not (targets := self._pages(NEW, "canonical_url = ?", page.redirect_target)):
                    return None
                waiting += targets
            reached.add(page.id)
        return reached

    def _pages(self, side: int, condition: str, value: object) -> list[_Page]:
        query = f"SELECT {', '.join(_Page._fields)} FROM pages WHERE side = ? AND {condition}"
        return [_Page(*row) for row in self._database.execute(query, (side, value))]

    def _has(self, table: str, column: str, value: object) -> bool:
        return bool(self._database.execute(f"SELECT 1 FROM {table} WHERE {column} = ?", (value,)).fetchone())
