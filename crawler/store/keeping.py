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
        is_complete = new.is_complete
        self._removals = Removals(database, old.nodes(), new, new_is_complete=is_complete)
        database.execute(f"CREATE TABLE kept_items ({', '.join(KEPT_ITEM_FIELDS)})")
        self._removals.carry_failed_pages()
        listing_types = old.listing_types() | new.listing_types()
        if listing_types or any(self.pages()) or not is_complete:
            self._keep_items(old, NewItems(database, old, new), listing_types)

    def _keep_items(self, old: Snapshot, new_items: NewItems, listing_types: set[str]) -> None:
        old_number = old.row.number
        insert = f"INSERT INTO kept_items VALUES ({', '.join('?' * len(KEPT_ITEM_FIELDS))})"
        for item in old.sourced_items():
            fate = self._fate_of(item, new_items, is_from_listing=item.type in listing_types)
            # A crawl that always ends on its budget would otherwise pile up all that it has ever seen.
            is_worth_keeping = (
                fate is Fate.NOT_REACHED and self._keeps_unreached and item.is_from_complete_run
            )
            if is_worth_keeping or fate in (Fate.FAILED, Fate.MAY_HAVE_MOVED):
                self._removals.carry_with_ancestors(item.page)
                kept = item._replace(
                    key=item.key if new_items.shares_keys else None,
                    kept_from=item.kept_from or old_number,
                    missing_runs=item.missing_runs + 1 if fate is Fate.MAY_HAVE_MOVED else 0,
                )
                self._database.execute(insert, kept[: len(KEPT_ITEM_FIELDS)])

    def _fate_of(self, item: SourcedItem, new_items: NewItems, *, is_from_listing: bool) -> Fate | None:
        """None if the new run has the item, or another in its place."""
        if item.is_from_failure:
            return None
        if new_items.has_key(item) or (is_from_listing and new_items.can_recognise(item)):
            if new_items.has(item):
                return None
            return self._removals.fate_of_item(item.page, item.missing_runs, is_from_listing=is_from_listing)
        if self._has_successor(item, new_items):
            return None
        fate = self._removals.fate_of_item(item.page, item.missing_runs, is_from_listing=False)
        # An item that is alone on its page has another page only if the link to its own has gone.
        may_be_elsewhere = is_from_listing or fate is Fate.MAY_HAVE_MOVED
        return None if may_be_elsewhere and new_items.has(item) else fate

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
        for row in self._database.execute("SELECT * FROM kept_items"):
            item = SourcedItem(*row)
            yield item._replace(is_from_complete_run=bool(item.is_from_complete_run))

    def file_names(self) -> Iterator[str]:
        """The saved files that the kept items may refer to."""
        return (name for item in self.items() for name in _FILE_NAME.findall(item.data))
