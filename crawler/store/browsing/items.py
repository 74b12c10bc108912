"""Single items, and the items of other runs that may be the same."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, select

from crawler.frontier.identity import Identity
from crawler.model.item import COPY_KEY_START
from crawler.store.browsing.scanning import ScannedItem, items_query
from crawler.store.item_files import ITEM_COLUMNS, items_with_file_names
from crawler.store.item_pages import Position, first_rows
from crawler.store.queries import run_key
from crawler.store.store import Store
from crawler.store.tables import ITEM_TYPE, item_keys, items, kept_items, pages, url_hash

# Of the items of one page, only so many are read.
_MAX_ITEMS, _MAX_BYTES = 2000, 4_000_000


class FoundItem(NamedTuple):
    position: Position
    type: str
    # As JSON.
    data: str
    # A hash of its --item-key fields.
    key: str | None
    # The id of its request, and what is known of that.
    page: int
    url: str
    depth: int
    referrer: str | None
    # The number of the run that read it, if that is an earlier one.
    kept_from: int | None


def at_positions(store: Store, run_id: str, positions: Sequence[Position]) -> list[ScannedItem]:
    """The first of them, as far as they fit in a few megabytes. One that a retry has replaced is left out."""
    found, room = list[ScannedItem](), _MAX_BYTES
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        for position in positions:
            table = kept_items if position.is_kept else items
            rows = connection.execute(items_query(table, run).where(table.c.id == position.after)).all()
            for row, data in items_with_file_names(connection, run, rows):
                found.append(ScannedItem(position, row.type, data))
                room -= len(data)
            if room < 0:
                break
    return found


def find_item(store: Store, run_id: str, position: Position) -> FoundItem | None:
    table = kept_items if position.is_kept else items
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        is_wanted = (table.c.run == run) & (table.c.id == position.after)
        return next(iter(_read(connection, table, run, is_wanted)), None)


def with_key(store: Store, run_id: str, key: str) -> list[FoundItem]:
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        holder = select(item_keys).where(item_keys.c.run == run, item_keys.c.key == key)
        if row := connection.execute(holder).first():
            return _read(connection, items, run, _of_commit(row.sequence, row.page) & (items.c.key == key))
        return _read(connection, kept_items, run, kept_items.c.key == key)


def from_same_page(store: Store, run_id: str, item: FoundItem) -> list[FoundItem]:
    """The items of this type that the same URL has given in a run."""
    hashes = {url_hash(item.url, rules) for rules in Identity}
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        requests = select(pages.c.sequence, pages.c.id)
        same = [
            *connection.execute(requests.where(pages.c.run == run, pages.c.id == item.page)),
            *connection.execute(
                requests.where(pages.c.url_hash.in_(hashes), pages.c.run + 0 == run).limit(20)
            ),
        ]
        found = [
            one
            for sequence, page in dict.fromkeys(same)
            for one in _read(connection, items, run, _of_commit(sequence, page))
        ]
        found += _read(connection, kept_items, run, kept_items.c.page == item.page)
    return [one for one in found if one.type == item.type]


def _of_commit(sequence: int, page: int) -> ColumnElement[bool]:
    return (items.c.sequence == sequence) & (items.c.page == page)


def _read(connection: Connection, table: Table, run: int, condition: ColumnElement[bool]) -> list[FoundItem]:
    # Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
    of_run = table.c.run + 0 == run
    if table is kept_items:
        rows = first_rows(connection, select(table).where(of_run, condition).limit(_MAX_ITEMS), _MAX_BYTES)
        return [_found(row, row.data, row.kept_from) for row in rows]
    of_page = (pages.c.run == run) & (pages.c.id == items.c.page)
    names = ("url", "depth", "referrer")
    source = (select(pages.c[name]).where(of_page).scalar_subquery().label(name) for name in names)
    query = select(*ITEM_COLUMNS, ITEM_TYPE, items.c.key, *source).where(of_run, condition)
    rows = first_rows(connection, query.limit(_MAX_ITEMS), _MAX_BYTES)
    return [_found(row, data, None) for row, data in items_with_file_names(connection, run, rows)]


def _found(row: Row[Any], data: str, kept_from: int | None) -> FoundItem:
    # The key of a copy changes with its content, so it cannot identify an item from run to run.
    key = None if (row.key or "").startswith(COPY_KEY_START) else row.key
    position = Position(kept_from is not None, row.id)
    return FoundItem(position, row.type, data, key, row.page, row.url, row.depth, row.referrer, kept_from)
