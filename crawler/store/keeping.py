"""Finds what a run keeps of the one that was published before it: the items that it could not check.

So a page that fails for a night keeps its items in every output, and is compared with them when it returns.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.store.item_identity import NewItems
from crawler.store.page_nodes import Node
from crawler.store.removals import Fate, Removals
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import KEPT_ITEM_FIELDS, Snapshot, SourcedItem

# The name of a saved file; see parsing/file_names.py.
_FILE_NAME = re.compile(r"[0-9a-f]{64}(?:\.[0-9a-z]+)+")


@contextmanager
def find_kept(old: Snapshot, new: Snapshot, *, keeps_unreached: bool) -> Iterator["Kept"]:
    """With `keeps_unreached`, a run that a budget has ended also keeps the rest of a complete run."""
    with scratch_database() as database:
        yield Kept(database, old, new, keeps_unreached)


class Kept:
    def __init__(
        self, database: sqlite3.Connection, old: Snapshot, new: Snapshot, keeps_unreached: bool
    ) -> None:
        self._database, self._keeps_unreached = database, keeps_unreached
        self._old_is_complete = old.is_complete
        self._removals = Removals(database, old.nodes(), new, new_is_complete=new.is_complete)
        database.execute(f"CREATE TABLE kept_items ({', '.join(KEPT_ITEM_FIELDS)})")
        for page, fate in self._removals.unread_pages():
            if page.was_tried and self._is_kept(fate, was_kept=page.unread_runs > 0):
                self._removals.carry(page, fate)
        listed_types = old.listed_types() | new.listed_types()
        if listed_types or any(self.pages()):
            self._keep_items(old, NewItems(database, old, new, listed_types), listed_types)

    def _is_kept(self, fate: Fate, *, was_kept: bool) -> bool:
        if fate is Fate.NOT_REACHED:
            # A crawl that always ends on its budget would otherwise pile up all that it has ever seen.
            return self._keeps_unreached and (self._old_is_complete or was_kept)
        return fate in (Fate.FAILED, Fate.MAY_HAVE_MOVED)

    def _keep_items(self, old: Snapshot, new_items: NewItems, listed_types: set[str]) -> None:
        old_number = old.row.number
        insert = f"INSERT INTO kept_items VALUES ({', '.join('?' * len(KEPT_ITEM_FIELDS))})"
        for item in old.sourced_items():
            if item.is_from_failure or new_items.has(item):
                continue
            can_identify = new_items.can_identify(item)
            if not can_identify and self._has_successor(item, new_items):
                continue
            is_listed = can_identify and item.type in listed_types
            fate = self._removals.fate_of_item(item.page, item.hidden_runs, is_listed=is_listed)
            if self._is_kept(fate, was_kept=item.kept_from is not None):
                self._removals.carry_way_to(item.page)
                kept = item._replace(
                    key=item.key if new_items.shares_keys else None,
                    kept_from=item.kept_from or old_number,
                    hidden_runs=item.hidden_runs + 1 if fate is Fate.MAY_HAVE_MOVED else 0,
                )
                self._database.execute(insert, kept[: len(KEPT_ITEM_FIELDS)])

    def _has_successor(self, item: SourcedItem, new_items: NewItems) -> bool:
        """Whether its page gave items again, if only through on_error or after being cut short."""
        if new_items.came_from(item.page):
            return True
        page = self._removals.old_page(item.page)
        new_pages = self._removals.in_new_run(page) if page else []
        return any(new_items.came_from(one.id) for one in new_pages)

    def pages(self) -> Iterator[Node]:
        return self._removals.carried_nodes()

    def items(self) -> Iterator[SourcedItem]:
        return (SourcedItem(*row) for row in self._database.execute("SELECT * FROM kept_items"))

    def file_names(self) -> Iterator[str]:
        """The saved files that the kept items may refer to."""
        return (name for item in self.items() for name in _FILE_NAME.findall(item.data))
