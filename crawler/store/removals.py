"""The one rule for whether something that a new run lacks has gone from the site, or was only not seen.

`changes`, the items that a published run keeps, folders and mirrors all ask it.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from functools import cached_property, lru_cache
from typing import NamedTuple

from crawler.model.file_links import ASSET_PARSER
from crawler.store.page_nodes import FAILURES, Node, Result, address_of
from crawler.store.snapshots import Snapshot

# A page that has been unread for more runs than this no longer puts off the removal of other pages.
_MAX_UNREAD_RUNS = 7
_CACHED_ADDRESSES = 10_000
# This stands for the result of a redirect's target that the new run has no record of.
_NOT_REQUESTED = "not requested"

_COLUMNS = ", ".join(Node._fields)
_VALUES = f"VALUES ({', '.join('?' * len(Node._fields))})"
# `carried` has the old nodes that must be remembered beside the new ones. `refused` has the links that the
# new run did not follow. `descendant_fates` remembers the answers of `Removals._fate_by_ancestors`.
_CREATE_TABLES = f"""
CREATE TABLE old ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID;
CREATE TABLE new ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID;
CREATE TABLE carried ({_COLUMNS}, PRIMARY KEY (id)) WITHOUT ROWID;
CREATE TABLE refused (address INTEGER PRIMARY KEY);
CREATE TABLE descendant_fates (id INTEGER PRIMARY KEY, fate);
"""
_CREATE_INDEXES = "CREATE INDEX old_by_address ON old (address); CREATE INDEX new_by_address ON new (address)"
# A duplicate has neither items nor links, so it does not matter what has become of it.
_IS_NOT_READ_AGAIN = f"""
target IS NOT address
AND NOT EXISTS (SELECT 1 FROM new WHERE id = old.id AND result = '{Result.READ}' AND target IS NULL)"""
_IS_NEW_FAILURE = f"""
result IN {tuple(result.value for result in FAILURES)}
AND NOT EXISTS (SELECT 1 FROM old WHERE id = new.id)
AND (method != 'GET' OR NOT EXISTS (SELECT 1 FROM old WHERE address = new.address))"""
_SELECT_PARSER_LINKS = """
SELECT DISTINCT a.parser, b.parser FROM {side} b JOIN {side} a ON a.id = b.parent WHERE a.target IS NULL"""


class Fate(StrEnum):
    """Why the new run lacks a page or an item. Only the first is evidence that the site lacks it too."""

    GONE = auto()
    # Its page failed, or one that led to it.
    FAILED = auto()
    # It is no longer where it was, but a page that failed may have it now, or a link to it.
    MAY_HAVE_MOVED = auto()
    # The run ended with requests still queued.
    NOT_REACHED = auto()
    # Its seed was not given, or the scope or a limit kept the run from it.
    LEFT_OUT = auto()


class _UnreadKind(NamedTuple):
    """What matters about a page that a failure has left unread. Many such pages are alike in this."""

    parser: str
    # In how many runs in a row it has been unread, and whether it was read before those.
    runs: int
    was_read: bool
    has_unseen_links: bool


class Removals:
    def __init__(
        self,
        database: sqlite3.Connection,
        old: Iterable[Node],
        new: Snapshot,
        *,
        new_is_complete: bool,
        with_assets: bool = False,
    ) -> None:
        """Copy the nodes of both sides to a scratch database."""
        self._database, self._new_is_complete = database, new_is_complete
        database.executescript(_CREATE_TABLES)
        database.executemany(f"INSERT OR REPLACE INTO old {_VALUES}", old)
        database.executemany(f"INSERT INTO new {_VALUES}", new.own_nodes(with_assets=with_assets))
        refused = ((address_of(url),) for url in new.refused_urls())
        database.executemany("INSERT OR IGNORE INTO refused VALUES (?)", refused)
        database.executescript(_CREATE_INDEXES)
        # Thousands of pages may redirect to one, as discontinued products do to the home page.
        self._results_from = lru_cache(_CACHED_ADDRESSES)(self._find_results_from)

    def old_page(self, id: int | None) -> Node | None:
        return next(self._nodes("old", "id = ?", id), None)

    def fate_of_page(self, page: Node) -> Fate:
        """Why the new run lacks this old page, or something that the page gave."""
        fate = self._fate_at_old_place(page)
        is_unlinked = fate is Fate.GONE and not self.in_new_run(page)
        if is_unlinked and self._may_have_moved(page.parser, page.missing_runs, is_from_listing=False):
            return Fate.MAY_HAVE_MOVED
        return fate

    def fate_of_item(self, page_id: int, missing_runs: int, *, is_from_listing: bool) -> Fate:
        """An item that `is_from_listing` shares its page with others, and may move to another listing."""
        if not (page := self.old_page(page_id)):
            return Fate.LEFT_OUT
        if (fate := self.fate_of_page(page)) is not Fate.GONE or not is_from_listing:
            return fate
        if self._may_have_moved(page.parser, missing_runs, is_from_listing=True):
            return Fate.MAY_HAVE_MOVED
        return Fate.GONE if self._new_is_complete else Fate.NOT_REACHED

    def carry_failed_pages(self) -> None:
        """Remember the old pages that a failure has left unread, for the comparison with the next run."""
        for page in self._nodes("old", _IS_NOT_READ_AGAIN):
            if page.was_tried and (fate := self.fate_of_page(page)) in (Fate.FAILED, Fate.MAY_HAVE_MOVED):
                self._carry(page, fate)

    def _carry(self, page: Node, fate: Fate) -> None:
        again = next(self._nodes("new", "id = ?", page.id), page)
        carried = page._replace(
            parent=again.parent,
            unread_runs=min(page.unread_runs, _MAX_UNREAD_RUNS) + 1,
            missing_runs=page.missing_runs + 1 if fate is Fate.MAY_HAVE_MOVED else 0,
        )
        self._database.execute(f"INSERT OR REPLACE INTO carried {_VALUES}", carried)
        self.carry_with_ancestors(carried.parent)

    def carry_with_ancestors(self, id: int | None) -> None:
        """Remember an old page and its ancestors, up to the first that the new run has."""
        while id is not None and not (self._has("new", "id", id) or self._has("carried", "id", id)):
            if not (page := self.old_page(id)):
                return
            self._database.execute(f"INSERT INTO carried {_VALUES}", page)
            id = page.parent

    def carried_nodes(self) -> Iterator[Node]:
        return self._nodes("carried", "1")

    def known_nodes(self) -> Iterator[Node]:
        """The new nodes and the carried ones, which together are the old side of the next comparison."""
        yield from self._nodes("new", "id NOT IN (SELECT id FROM carried)")
        yield from self.carried_nodes()

    def in_new_run(self, old: Node) -> list[Node]:
        """Find the same request in the new run or, failing that, another that took its place at that URL."""
        same = list(self._nodes("new", "id = ?", old.id))
        if same or old.method != "GET":
            return same
        # If the old run had that other request too, for the same URL, it is for another parser and not a
        # replacement.
        was_in_old_run = "SELECT 1 FROM old WHERE id = new.id AND spelling = ? AND target IS NOT address"
        condition = f"address = ? AND method = 'GET' AND NOT EXISTS ({was_in_old_run})"
        return list(self._nodes("new", condition, old.address, old.spelling))

    def _fate_at_old_place(self, page: Node) -> Fate:
        if new_pages := self.in_new_run(page):
            return self._fate_at(page, new_pages, sufficient=(Result.READ,))
        fate = self._fate_by_ancestors(page)
        # If the new run stopped early, the page may be among the requests that it never made.
        return Fate.NOT_REACHED if fate is Fate.GONE and not self._new_is_complete else fate

    def _fate_by_ancestors(self, page: Node) -> Fate:
        """Judge by the links of the nearest page that the new run has, from this one up to its seed."""
        path: set[int] = set()
        while (fate := self._fate_of_descendants(page)) is None:
            path.add(page.id)
            parent = None if page.parent in path else self.old_page(page.parent)
            if not parent:
                fate = self._fate_of_missing_request
                break
            page = parent
        # Without the memo, each page of a long chain would walk up the whole chain.
        self._database.executemany(
            "INSERT INTO descendant_fates VALUES (?, ?)", ((id, fate.value) for id in path)
        )
        return fate

    def _fate_of_descendants(self, page: Node) -> Fate | None:
        """The fate of this old page's missing descendants, or None if the new run never saw the page."""
        query = "SELECT fate FROM descendant_fates WHERE id = ?"
        if known := self._database.execute(query, (page.id,)).fetchone():
            return Fate(known[0])
        if new_pages := self.in_new_run(page):
            return self._fate_at(page, new_pages, sufficient=(Result.READ, Result.LINKS_READ))
        return Fate.LEFT_OUT if self._has("refused", "address", page.address) else None

    def _fate_at(self, old: Node, pages: list[Node], sufficient: tuple[Result, ...]) -> Fate:
        """GONE if these new pages, and all that they redirect to, have one of the `sufficient` results."""
        results = {page.result for page in pages}
        for target in {page.target for page in pages} - {None}:
            results |= self._results_from(target)
        # A feed without an end is cut short in every run, so keeping what it drops would have no end too.
        if old.result == Result.CUT_SHORT:
            results = {Result.LEFT_OUT if result == Result.CUT_SHORT else result for result in results}
        if results - {*sufficient, Result.LEFT_OUT, Result.NOT_ARCHIVED, _NOT_REQUESTED}:
            return Fate.FAILED
        if Result.NOT_ARCHIVED in results:
            return Fate.NOT_REACHED
        if _NOT_REQUESTED in results:
            return self._fate_of_missing_request
        return Fate.LEFT_OUT if Result.LEFT_OUT in results else Fate.GONE

    def _find_results_from(self, address: int | None) -> frozenset[str]:
        """The results of the new requests for an address, and for all that those redirect to."""
        results, reached, waiting = set(), {address, None}, [address]
        while waiting:
            query = "SELECT DISTINCT result, target FROM new WHERE address = ?"
            for result, target in self._database.execute(query, (waiting.pop(),)).fetchall() or [
                (_NOT_REQUESTED, None)
            ]:
                results.add(result)
                if target not in reached:
                    reached.add(target)
                    waiting.append(target)
        return frozenset(results)

    @property
    def _fate_of_missing_request(self) -> Fate:
        return Fate.LEFT_OUT if self._new_is_complete else Fate.NOT_REACHED

    def _may_have_moved(self, parser: str, missing_runs: int, *, is_from_listing: bool) -> bool:
        """Whether some page that could hold this parser's pages or items has been unread since it vanished.

        A page that failed before then counts only if it has ever worked. Otherwise one broken link would put
        off every removal.
        """
        runs_gone = missing_runs + 1
        for unread in self._unread_kinds:
            leads_to = self._parsers_reached.get(unread.parser)
            may_link_to_it = unread.has_unseen_links and (leads_to is None or parser in leads_to)
            may_hold_it = is_from_listing and parser == unread.parser
            has_been_unread_since = unread.runs == runs_gone or (unread.was_read and unread.runs > runs_gone)
            if has_been_unread_since and (may_link_to_it or may_hold_it):
                return True
        return False

    @cached_property
    def _unread_kinds(self) -> set[_UnreadKind]:
        kinds = {
            _UnreadKind(page.parser, 1, False, page.result != Result.LINKS_READ)
            for page in self._nodes("new", _IS_NEW_FAILURE)
        }
        for page in self._nodes("old", _IS_NOT_READ_AGAIN):
            is_recent = page.unread_runs < _MAX_UNREAD_RUNS
            if page.was_tried and is_recent and self._fate_at_old_place(page) is Fate.FAILED:
                has_unseen_links = self._fate_by_ancestors(page) is Fate.FAILED
                kinds.add(_UnreadKind(page.parser, page.unread_runs + 1, page.was_read, has_unseen_links))
        return kinds

    @cached_property
    def _parsers_reached(self) -> dict[str, set[str]]:
        """For each parser that the old side knows, those that its pages have led to, in any steps."""
        links: dict[str, set[str]] = defaultdict(set)
        for side in ("old", "new"):
            for source, target in self._database.execute(_SELECT_PARSER_LINKS.format(side=side)):
                links[source].add(target)
        known = {parser for (parser,) in self._database.execute("SELECT DISTINCT parser FROM old")}
        reached = {parser: set(links[parser]) for parser in (*known, ASSET_PARSER)}
        for found in reached.values():
            while further := {target for parser in found for target in links[parser]} - found:
                found |= further
        return reached

    def _nodes(self, table: str, condition: str, *values: object) -> Iterator[Node]:
        return map(Node._make, self._database.execute(f"SELECT * FROM {table} WHERE {condition}", values))

    def _has(self, table: str, column: str, value: object) -> bool:
        return bool(self._database.execute(f"SELECT 1 FROM {table} WHERE {column} = ?", (value,)).fetchone())
