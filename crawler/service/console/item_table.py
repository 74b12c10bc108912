"""A run's items as a table that can be searched, filtered and sorted."""

import operator
import time
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from crawler.runtime.cluster import Cluster
from crawler.service.console.background import Background
from crawler.service.console.crawl_view import RunView
from crawler.service.console.values import as_number, as_text, read_item
from crawler.service.paging import cursors
from crawler.service.paging.items import reopen
from crawler.store.browsing.items import at_positions
from crawler.store.browsing.scanning import ScannedItem, scan
from crawler.store.item_pages import Position
from crawler.store.scratch import scratch_database

Test = Literal["contains", "is", "is not", "is above", "is below", "is empty", "is not empty"]

ROWS_ON_A_PAGE, _MAX_PAGE_BYTES = 50, 8_000_000
# A search returns after this long, even if its page is not full.
_SEARCH_SECONDS = 1.5
# Once it is full, further matches are counted until this time has passed.
_COUNTING_SECONDS = 0.05
_SORTED_CHARACTERS = 100


class ItemRow(NamedTuple):
    position: Position
    type: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Selection:
    # An item must have each of these words somewhere in its values.
    words: str = ""
    type: str = ""
    # And it must pass this test, if that has a field.
    field: str = ""
    test: Test = "contains"
    value: str = ""

    @property
    def is_everything(self) -> bool:
        return not (self.words.strip() or self.type or self.field)

    @property
    def compares_texts(self) -> bool:
        return bool(self.field) and self.test in ("is above", "is below") and as_number(self.value) is None

    @property
    def required_words(self) -> str:
        """Words that the JSON of each selected item has."""
        is_text = self.field and (
            self.test == "contains" or (self.test == "is" and as_number(self.value) is None)
        )
        return f"{self.words} {self.value if is_text else ''}"

    def rows(self, items: list[ScannedItem]) -> Iterator[ItemRow]:
        words = _folded(self.words).split()
        for position, type, data in items:
            if self.type in ("", type):
                values = read_item(data)
                text = _folded("\n".join(map(as_text, values.values()))) if words else ""
                if all(word in text for word in words) and self._passes(values):
                    yield ItemRow(position, type, values)

    def _passes(self, values: dict[str, Any]) -> bool:
        if not self.field:
            return True
        value = values.get(self.field)
        text, wanted = _folded(as_text(value).strip()), _folded(self.value.strip())
        if self.test in ("is empty", "is not empty"):
            return bool(text) == (self.test == "is not empty")
        if self.test == "contains":
            return wanted in text
        number, wanted_number = as_number(value), as_number(wanted)
        compare = {"is": operator.eq, "is not": operator.ne, "is above": operator.gt, "is below": operator.lt}
        if number is not None and wanted_number is not None:
            return bool(compare[self.test](number, wanted_number))
        # Texts have an order too, as dates need, but a text is neither above nor below a number.
        has_number = number is not None or wanted_number is not None
        if self.test in ("is above", "is below") and (has_number or not text):
            return False
        return bool(compare[self.test](text, wanted))


def _folded(text: str) -> str:
    # Greek has another small sigma at the end of a word, and a search may be for the start of one.
    return text.lower().replace("ς", "σ")


@dataclass(frozen=True)
class TablePage:
    rows: list[ItemRow]
    # How many selected items come before these, and how many there are in all, if that is known.
    before: int
    total: int | None
    next: str | None
    # Below 1 if the time has run out before the page was full. `next` then goes on with the search.
    searched_share: float = 1


def first_items(run: RunView, selection: Selection, cursor: str | None) -> TablePage:
    """In the order in which they were stored."""
    is_kept, after, before = cursors.decode(cursor, bool, int, int) if cursor else (False, 0, 0)
    started, rows, size, matches = time.monotonic(), list[ItemRow](), 0, 0
    for step in scan(run.store, run.id, Position(is_kept, after), selection.required_words):
        for item in step.items:
            for row in selection.rows([item]):
                matches += 1
                if len(rows) < ROWS_ON_A_PAGE and size < _MAX_PAGE_BYTES:
                    rows.append(row)
                    size += len(item.data)
        seconds = time.monotonic() - started
        if matches > len(rows) and seconds > _COUNTING_SECONDS:
            return TablePage(rows, before, None, cursors.encode(*rows[-1].position, before + len(rows)))
        if matches == len(rows) and seconds > _SEARCH_SECONDS:
            return TablePage(
                rows, before, None, cursors.encode(*step.end, before + len(rows)), min(step.share, 0.99)
            )
    next_cursor = cursors.encode(*rows[-1].position, before + len(rows)) if matches > len(rows) else None
    return TablePage(rows, before, before + matches, next_cursor)


def sorted_items(
    background: Background,
    run: RunView,
    selection: Selection,
    by: str,
    *,
    descending: bool,
    cursor: str | None,
) -> TablePage | None:
    """None while they are being sorted. Numbers come before texts, and empty values last."""
    [before] = cursors.decode(cursor, int) if cursor else [0]
    make = partial(background.read, partial(_sort, run.crawl, run.id, selection, by), run.size)
    order = background.result(
        ("order", run.id, selection, by), run.version, make, may_be_stale=run.may_get_more
    )
    if order is None:
        return None
    total = len(order.ids)
    positions = [order.at(index, descending) for index in range(before, min(before + ROWS_ON_A_PAGE, total))]
    items = at_positions(run.store, run.id, positions)
    end = before + (positions.index(items[-1].position) + 1 if items else len(positions))
    return TablePage([*Selection().rows(items)], before, total, cursors.encode(end) if end < total else None)


class _Order(NamedTuple):
    # A kept item's id is stored as its complement, which is negative.
    ids: "array[int]"
    # How many of the first have a value.
    filled: int

    def at(self, index: int, descending: bool) -> Position:
        id = self.ids[self.filled - 1 - index if descending and index < self.filled else index]
        return Position(True, ~id) if id < 0 else Position(False, id)


def _sort(name: str, run_id: str, selection: Selection, by: str, cluster: Cluster) -> _Order:
    def sort_key(value: object) -> float | bytes | None:
        if (number := as_number(value)) is not None:
            return int(number) if abs(number) < 2**63 and number == int(number) else float(number)
        return as_text(value).strip()[:_SORTED_CHARACTERS].casefold().encode(errors="replace") or None

    keys = (
        (~row.position.after if row.position.is_kept else row.position.after, sort_key(row.values.get(by)))
        for step in scan(reopen(cluster, name, run_id).store, run_id, Position(), selection.required_words)
        for row in selection.rows(step.items)
    )
    with scratch_database() as database:
        database.execute("CREATE TABLE items (id, key)")
        database.executemany("INSERT INTO items VALUES (?, ?)", keys)
        [filled] = database.execute("SELECT count(key) FROM items").fetchone()
        ids = database.execute("SELECT id FROM items ORDER BY key IS NULL, key, rowid")
        return _Order(array("q", (id for (id,) in ids)), filled)
