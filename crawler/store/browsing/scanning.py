"""Going through a run's items in short steps, in which the database leaves out those that lack some words."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, func, null, or_, select

from crawler.store.item_files import ITEM_COLUMNS, items_with_file_names
from crawler.store.item_pages import Position, first_rows
from crawler.store.queries import run_key
from crawler.store.store import Store
from crawler.store.tables import ITEM_TYPE, items, kept_items

# A step looks at no more ids than this, and gives no more rows or bytes than that.
_IDS_IN_STEP, _ROWS_IN_STEP, _BYTES_IN_STEP = 20_000, 1000, 4_000_000
_MAX_WORDS, _MAX_WORD_LENGTH = 8, 40


class ScannedItem(NamedTuple):
    position: Position
    type: str
    # As JSON.
    data: str


class Step(NamedTuple):
    items: list[ScannedItem]
    # Where the next step begins, and about how much of the run is behind that, from 0 to 1.
    end: Position
    share: float


def scan(store: Store, run_id: str, start: Position, text: str = "") -> Iterator[Step]:
    """It gives every item that has all the words of `text`, in any case, and may give others too."""
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        for table in [kept_items] if start.is_kept else [items, kept_items]:
            is_kept = table is kept_items
            first, last = (_end_id(connection, table, run, end) for end in (table.c.id, table.c.id.desc()))
            after = max(start.after, first - 1) if is_kept == start.is_kept else first - 1
            query = items_query(table, run).where(*_has_words(connection, table.c.data, text))
            while after < last:
                end = min(after + _IDS_IN_STEP, last)
                in_step = query.where(table.c.id > after, table.c.id <= end).order_by(table.c.id)
                rows = first_rows(connection, in_step.limit(_ROWS_IN_STEP), _BYTES_IN_STEP)
                found = [
                    ScannedItem(Position(is_kept, row.id), row.type, data)
                    for row, data in items_with_file_names(connection, run, rows)
                ]
                after = rows[-1].id if rows else end
                share = 1 if is_kept else (after - first + 1) / (last - first + 1)
                yield Step(found, Position(is_kept, after), share)


def items_query(table: Table, run: int) -> Any:
    """A query for a run's own items or for those that it has kept, with the same columns."""
    if table is items:
        return select(*ITEM_COLUMNS, ITEM_TYPE).where(items.c.run == run)
    columns = kept_items.c
    query = select(columns.id, columns.page, columns.data, null().label("file_links"), columns.type)
    return query.where(columns.run == run)


def _end_id(connection: Connection, table: Table, run: int, order: ColumnElement[Any]) -> int:
    """-1 if the run has no such item."""
    id = connection.scalar(select(table.c.id).where(table.c.run == run).order_by(order).limit(1))
    return -1 if id is None else int(id)


def _has_words(connection: Connection, data: ColumnElement[str], text: str) -> Iterator[ColumnElement[bool]]:
    """Only letters and digits are compared, since JSON writes those as they are."""
    for word in sorted(re.findall(r"[^\W_]+", text), key=len, reverse=True)[:_MAX_WORDS]:
        word = word[:_MAX_WORD_LENGTH]
        # JSON writes 0.00001 as 1e-05.
        if word.startswith("0000") and "." in text:
            continue
        # Neither database can be relied on to know the cases of other letters than ASCII's.
        if all(letter.isascii() or letter.lower() == letter.upper() for letter in word):
            is_sqlite = connection.dialect.name == "sqlite"
            yield (data if is_sqlite else func.lower(data.collate("C"))).like(f"%{word.lower()}%")
        elif connection.dialect.name == "sqlite":
            # GLOB is many times slower if its pattern begins with a choice of letters.
            patterns = (f"*{first}{_in_any_case(word[1:])}*" for first in _cases_of(word[0]))
            yield or_(*map(data.op("GLOB", is_comparison=True), patterns))
        else:
            yield data.regexp_match(_in_any_case(word))


def _in_any_case(word: str) -> str:
    return "".join(f"[{_cases_of(letter)}]" for letter in word)


def _cases_of(letter: str) -> str:
    cases = letter + letter.lower() + letter.upper()
    # Greek has another small sigma at the end of a word, and some capitals are not what `upper` gives.
    others = {"σ": "ς", "ς": "σ", "i": "İ", "ß": "ẞ"}
    return "".join(dict.fromkeys(cases + "".join(others.get(one, "") for one in cases)))
