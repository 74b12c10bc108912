"""Reading a run's items a page at a time, with a cost that does not grow with the run."""

from contextlib import closing
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Row, select

from crawler.store.database import stream_rows
from crawler.store.item_files import ITEM_COLUMNS, count_ready, items_with_file_names
from crawler.store.queries import run_key
from crawler.store.store import Store
from crawler.store.tables import ITEM_TYPE, items, kept_items, pages


class Position(NamedTuple):
    """Where a reader is. A run's own items come first, and then those that it has kept of earlier runs."""

    is_kept: bool = False
    after: int = 0


class ListedItem(NamedTuple):
    url: str
    type: str
    # As JSON.
    data: str
    # The position that follows it.
    position: Position


def items_from(
    store: Store, run_id: str, position: Position, limit: int, max_bytes: int, *, is_running: bool
) -> list[ListedItem]:
    """While the run goes on, they end before the first item that still waits for a file."""
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        if not position.is_kept:
            own = _own_items(connection, run, position.after, limit, max_bytes, is_running)
            if own or is_running:
                return own
            position = Position(is_kept=True, after=-1)
        query = select(kept_items.c.id, kept_items.c.url, kept_items.c.type, kept_items.c.data)
        query = query.where(kept_items.c.run == run, kept_items.c.id > position.after)
        rows = first_rows(connection, query.order_by(kept_items.c.id).limit(limit), max_bytes)
        return [ListedItem(row.url, row.type, row.data, Position(True, row.id)) for row in rows]


def _own_items(
    connection: Connection, run: int, after: int, limit: int, max_bytes: int, is_running: bool
) -> list[ListedItem]:
    url = select(pages.c.url).where(pages.c.run == run, pages.c.id == items.c.page).scalar_subquery()
    query = select(*ITEM_COLUMNS, ITEM_TYPE, url.label("url")).where(items.c.run == run, items.c.id > after)
    rows = first_rows(connection, query.order_by(items.c.id).limit(limit), max_bytes)
    ready = rows[: count_ready(connection, run, rows)] if is_running else rows
    return [
        ListedItem(row.url, row.type, data, Position(False, row.id))
        for row, data in items_with_file_names(connection, run, ready)
    ]


def first_rows(connection: Connection, query: Executable, max_bytes: int) -> list[Row[Any]]:
    """As many as fit in about this size, and at least one."""
    rows: list[Row[Any]] = []
    with closing(stream_rows(connection, query)) as found:
        for row in found:
            max_bytes -= len(row.data)
            if rows and max_bytes < 0:
                break
            rows.append(row)
    return rows


def position_after(store: Store, run_id: str, count: int) -> Position:
    """The position that follows this many of a run's own items, or all of them if it has fewer."""
    first = select(items.c.id).where(items.c.run == run_key(run_id)).order_by(items.c.id).limit(count)
    ids = first.subquery()
    rows = store.database.rows(select(ids.c.id).order_by(ids.c.id.desc()).limit(1))
    return Position(False, rows[0].id if rows else 0)
