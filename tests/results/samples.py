"""Short ways to put pages into a store and see what it holds."""

from typing import Any

from crawler.results.queries import snapshot
from crawler.results.records import Delivery, Record
from crawler.results.store import Store


def page(id: int, *items: str, sequence: int | None = None, **fields: Any) -> Delivery:
    """Further arguments go to the delivery or to its record."""
    extras = {name: fields.pop(name) for name in ("files", "refusals") if name in fields}
    record = Record(id, **{"url": f"https://shop.test/{id}", "outcome": "done", **fields})
    return Delivery(id if sequence is None else sequence, record, list(items), referrer=record.url, **extras)


def items_of(store: Store, run_id: str = "run") -> list[str]:
    with snapshot(store, run_id) as taken:
        return list(taken.items())


def sql(store: Store, statement: str) -> list[tuple[Any, ...]]:
    with store.database.writing() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else []
