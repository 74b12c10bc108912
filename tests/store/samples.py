"""Short ways to put pages into a store and see what it holds."""

from typing import Any

from crawler.model.record import Commit, Record
from crawler.store.queries import snapshot
from crawler.store.store import Store


def page(id: int, *items: str, sequence: int | None = None, **fields: Any) -> Commit:
    """Further arguments go to the delivery or to its record."""
    extras = {name: fields.pop(name) for name in ("files", "refusals") if name in fields}
    record = Record(id, **{"url": f"https://shop.test/{id}", "outcome": "done", **fields})
    return Commit(id if sequence is None else sequence, record, list(items), referrer=record.url, **extras)


def items_of(store: Store, run_id: str = "run") -> list[str]:
    with snapshot(store, run_id) as taken:
        return list(taken.items())


def sql(store: Store, statement: str) -> list[tuple[Any, ...]]:
    with store.database.writing() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else []
