"""The changes between two runs. They are worked out once, and wait in a temporary file."""

import json
import logging
import os
import sqlite3
import tempfile
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

from crawler.errors import CrawleryError, NotFound, UsageError
from crawler.runtime.cluster import Cluster
from crawler.service.call_warnings import collected_warnings
from crawler.service.console.background import Background
from crawler.service.console.crawl_view import CrawlView, RunView
from crawler.service.console.values import read_item
from crawler.service.queries.changes import Change, RunChanges, changes
from crawler.service.saved_definition import find_saved
from crawler.service.stored import find_stored
from crawler.spiders.confinement import TooCostly
from crawler.store.browsing.runs import ChangeTotals, ListedRun, keep_change_totals
from crawler.store.item_identity import identifying_fields
from crawler.store.snapshots import snapshot
from crawler.store.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

CHANGES_ON_A_PAGE = 25
_CREATE_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE changes (id INTEGER PRIMARY KEY, text);
CREATE TABLE lists (name, position, id, PRIMARY KEY (name, position)) WITHOUT ROWID;
"""
_PAGE = (
    "SELECT text FROM lists JOIN changes USING (id) WHERE name = ? AND position > ? ORDER BY position LIMIT ?"
)


@dataclass(frozen=True)
class ComparisonFacts:
    from_run: int
    to_run: int
    # As in `RunChanges`.
    keys: list[str]
    totals: Counter[str]
    unchecked: int
    # In how many items each field has changed.
    fields: Counter[str]


class Comparison:
    def __init__(self, facts: ComparisonFacts, path: str) -> None:
        self.facts, self._lock = facts, threading.Lock()
        self._database = sqlite3.connect(path, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        # This opens the file, which may then be deleted.
        self._database.execute("SELECT 1 FROM lists")

    def count(self, kind: str, field: str) -> int:
        if field:
            return self.facts.fields[field]
        return self.facts.totals[kind] if kind else self.facts.totals.total()

    def page(self, kind: str, field: str, before: int) -> list[Change]:
        """The changes in a field, or else those of a kind, or else all."""
        with self._lock:
            rows = self._database.execute(
                _PAGE, (_list_name(kind, field), before, CHANGES_ON_A_PAGE)
            ).fetchall()
        return [Change(**read_item(text)) for (text,) in rows]


def _list_name(kind: str, field: str) -> str:
    return ascii(f"field {field}" if field else kind)


def compare(
    background: Background, crawl: CrawlView, old: RunView | None, new: RunView, key: str
) -> Comparison | None:
    """None while it is being made. By default, `old` is the run that was published before `new`."""

    def make() -> Comparison:
        with tempfile.TemporaryDirectory(prefix="crawlery-") as folder:
            path = os.path.join(folder, "changes")
            call = partial(
                _with_changes, partial(_write, path), crawl.name, old.number if old else None, new.number, key
            )
            facts = background.read(call, new.size + (old or _likely_baseline(crawl, new)).size)
            # The list of crawls need not compare the same runs again.
            is_default = new.listed.is_published and not (old or key)
            if is_default and ignored == _ignored_fields(background.cluster, crawl.name):
                keep_change_totals(new.store, new.listed, ChangeTotals(facts.from_run, **facts.totals))
            return Comparison(facts, path)

    ignored = tuple(crawl.definition.ignored_fields if crawl.definition else ())
    cache_key = "changes", old and old.id, new.id, key, ignored
    versions = tuple(run.version for run in ([old, new] if old else crawl.runs[: crawl.runs.index(new) + 1]))
    is_going_on = new.may_get_more or bool(old and old.may_get_more)
    return background.result(cache_key, versions, make, may_be_stale=is_going_on)


def _ignored_fields(cluster: Cluster, name: str) -> tuple[str, ...]:
    """Someone may change them while runs are being compared, and the totals are then out of date."""
    saved, _ = find_saved(cluster, name)
    return tuple(saved.ignored_fields if saved else ())


def _likely_baseline(crawl: CrawlView, run: RunView) -> RunView:
    earlier = crawl.runs[: crawl.runs.index(run)]
    return max(earlier, key=lambda one: (one.listed.is_published, one.number), default=run)


def _with_changes(
    read: Callable[[RunChanges], T], name: str, from_run: int | None, to_run: int, key: str, cluster: Cluster
) -> T:
    """Where a page has several items and no key is given, a field that tells them apart is sought."""
    found = changes(cluster, name, key=key or None, from_run=from_run, to_run=to_run)
    if not key and (likely_key := _likely_key(cluster, name, found)):
        found = changes(cluster, name, key=likely_key, from_run=found.from_run, to_run=to_run)
    return read(found)


def _likely_key(cluster: Cluster, name: str, found: RunChanges) -> str | None:
    with ExitStack() as stack:
        runs = (find_stored(cluster, name, number) for number in (found.to_run, found.from_run))
        snapshots = [stack.enter_context(snapshot(run.store, run.id)) for run in runs]
        for taken in () if any(one.item_key() for one in snapshots) else snapshots:
            for type in islice(sorted(taken.listing_types()), 5):
                if fields := identifying_fields(taken.items(type)):
                    return fields[0]
    return None


def _write(path: str, found: RunChanges) -> ComparisonFacts:
    sizes, fields = Counter[str](), Counter[str]()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_CREATE_TABLES)
        for id, change in enumerate(found):
            database.execute("INSERT INTO changes VALUES (?, ?)", (id, json.dumps(vars(change))))
            names = [_list_name("", ""), _list_name(change.change, "")]
            names += [_list_name("", field) for field in change.fields if field]
            sizes.update(names)
            fields.update(change.fields)
            database.executemany(
                "INSERT INTO lists VALUES (?, ?, ?)", ((one, sizes[one], id) for one in names)
            )
    return ComparisonFacts(found.from_run, found.to_run, [*found.keys], found.totals, found.unchecked, fields)


class ChangeCounter:
    """Counts the changes of published runs one at a time, and keeps them for the list of crawls."""

    def __init__(self, background: Background, store: Store) -> None:
        self._background, self._store, self._is_busy = background, store, threading.Lock()

    def count_soon(self, runs: dict[str, ListedRun]) -> None:
        """`runs` are by their crawls' names. While it is busy, it takes no more."""
        if runs and self._is_busy.acquire(blocking=False):
            threading.Thread(target=self._count_all, args=[runs], daemon=True).start()

    def _count_all(self, runs: dict[str, ListedRun]) -> None:
        try:
            with collected_warnings():
                for name, run in sorted(runs.items(), key=lambda pair: pair[1].items or 0):
                    try:
                        self._count(name, run)
                    except CrawleryError as error:
                        log.error("Cannot count the changes of %s: %s", name, error)
        finally:
            self._is_busy.release()

    def _count(self, name: str, run: ListedRun) -> None:
        background = self._background
        ignored = _ignored_fields(background.cluster, name)
        try:
            call = partial(_with_changes, _totals_of, name, None, run.number, "")
            # Two runs are read, and each has about one record for each item.
            totals = background.read(call, 2 * 2 * (run.items or 0))
        except (NotFound, UsageError, TooCostly):
            totals = ChangeTotals(None)
        if ignored == _ignored_fields(background.cluster, name):
            keep_change_totals(self._store, run, totals)


def _totals_of(found: RunChanges) -> ChangeTotals:
    return ChangeTotals(found.from_run, **Counter[str](change.change for change in found))
