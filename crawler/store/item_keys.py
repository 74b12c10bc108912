"""`--item-key`: a run's items hold one item for each key, and the others wait in a table of duplicates.

The store decides this, in the transaction that writes a batch, so a crash or a replay cannot change the
result. The first item with a key is kept, unless it came from a failed request and a later one did not.
When a page's items are replaced, a duplicate takes over each key that the page no longer gives.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, Text, select

from crawler.store.database import each_of
from crawler.store.tables import duplicate_items, item_keys, items, runs

_ITEM_COLUMNS = [column.name for column in items.c if column.name != "id"]


class NewItem(NamedTuple):
    # Its row in the table of items, without an id.
    row: dict[str, Any]
    # It only stands in for the real item, since it came from on_error, or from a copy of the canonical page.
    from_failure: bool


def release_keys(connection: Connection, run: int, page: int, sequence: int) -> list[str]:
    """Forget the keys and the duplicates of a commit that is about to be replaced. Return those keys."""
    dropped = connection.execute(
        duplicate_items.delete().where(_of_commit(duplicate_items, run, page, sequence))
    )
    _count_duplicates(connection, run, -dropped.rowcount)
    held = select(items.c.key).where(_of_commit(items, run, page, sequence), items.c.key.is_not(None))
    keys = list(connection.scalars(held))
    for key in keys:
        connection.execute(item_keys.delete().where(item_keys.c.run == run, item_keys.c.key == key))
    return keys


def without_duplicates(
    connection: Connection, run: int, new: Sequence[NewItem], released: Sequence[str]
) -> list[dict[str, Any]]:
    """Store the duplicates among the new items, and return the rows to add to the run's items."""
    successors = [item for key in released if (item := _take_duplicate(connection, run, key))]
    offered = [*new, *successors]
    winners: dict[str, NewItem] = {}
    # The first item with each key wins, unless it came from a failure and a later one did not.
    for item in offered:
        if (key := item.row["key"]) and (key not in winners or winners[key].from_failure > item.from_failure):
            winners[key] = item
    if not winners:
        return [item.row for item in offered]

    duplicates = []
    for key, holder_is_from_failure in _held_keys(connection, run, list(winners)):
        if holder_is_from_failure and not winners[key].from_failure:
            duplicates.append(_take_holder(connection, run, key))
        else:
            del winners[key]
    kept = []
    for item in offered:
        if not item.row["key"] or winners.get(item.row["key"]) is item:
            kept.append(item.row)
        else:
            duplicates.append(item)

    if winners:
        connection.execute(item_keys.insert(), [_row_for(item_keys, item) for item in winners.values()])
    if duplicates:
        connection.execute(duplicate_items.insert(), [_row_for(duplicate_items, item) for item in duplicates])
    _count_duplicates(connection, run, len(duplicates) - len(successors))
    return kept


def _held_keys(connection: Connection, run: int, keys: list[str]) -> list[tuple[str, bool]]:
    """Those of the keys that a stored item has, each with whether that item came from a failure."""
    key = each_of(connection, keys, Text)
    holder = select(item_keys.c.from_failure).where(item_keys.c.run == run, item_keys.c.key == key)
    found = connection.execute(select(key, holder.scalar_subquery()))
    return [(key, from_failure) for key, from_failure in found if from_failure is not None]


def _take_holder(connection: Connection, run: int, key: str) -> NewItem:
    """Remove the item that has a key from the run's items, and return it."""
    of_key = (item_keys.c.run == run) & (item_keys.c.key == key)
    holder = connection.execute(select(item_keys).where(of_key)).one()
    of_item = _of_commit(items, run, holder.page, holder.sequence) & (items.c.key == key)
    row = connection.execute(select(items).where(of_item)).mappings().one()
    connection.execute(items.delete().where(items.c.id == row["id"]))
    connection.execute(item_keys.delete().where(of_key))
    return NewItem({name: row[name] for name in _ITEM_COLUMNS}, holder.from_failure)


def _take_duplicate(connection: Connection, run: int, key: str) -> NewItem | None:
    """Remove the duplicate that is next in line for a key, and return it."""
    columns = duplicate_items.c
    waiting = select(duplicate_items).where(columns.run + 0 == run, columns.key == key)
    row = connection.execute(waiting.order_by(columns.from_failure, columns.id).limit(1)).mappings().first()
    if row is None:
        return None
    connection.execute(duplicate_items.delete().where(columns.id == row["id"]))
    return NewItem({name: row[name] for name in _ITEM_COLUMNS}, row["from_failure"])


def _of_commit(table: Table, run: int, page: int, sequence: int) -> ColumnElement[bool]:
    # Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
    return (table.c.run + 0 == run) & (table.c.sequence == sequence) & (table.c.page == page)


def _row_for(table: Table, item: NewItem) -> dict[str, Any]:
    values = item.row | {"from_failure": item.from_failure}
    return {name: value for name, value in values.items() if name in table.c}


def _count_duplicates(connection: Connection, run: int, change: int) -> None:
    if change:
        total = runs.c.duplicate_items + change
        connection.execute(runs.update().where(runs.c.run == run).values(duplicate_items=total))
