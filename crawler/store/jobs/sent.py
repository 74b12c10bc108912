"""The rows that a webhook's receiver has been sent. Its changes are the differences from these."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Text, bindparam, func, select

from crawler.store.database import each_of
from crawler.store.store import ROWS_PER_TRANSACTION, Store
from crawler.store.tables import sent_manifests, sent_rows

_IS_ROW = (sent_rows.c.delivery == bindparam("of_delivery")) & (sent_rows.c.key == bindparam("of_key"))


class SentRow(NamedTuple):
    key: str
    url: str
    type: str
    data: str
    # A hash of the fields that count when it is compared.
    digest: bytes


def digests(store: Store, delivery: int) -> Iterator[tuple[str, bytes, int]]:
    """Each row's key and digest, and the length of its item."""
    query = select(sent_rows.c.key, sent_rows.c.digest, func.length(sent_rows.c.data).label("size"))
    rows = store.database.stream(query.where(sent_rows.c.delivery == delivery))
    return ((row.key, bytes(row.digest), row.size) for row in rows)


def find(store: Store, delivery: int, keys: Sequence[str]) -> dict[str, SentRow]:
    """By key, the rows with these keys, each of which must have been sent."""
    with store.database.reading() as connection:
        key = each_of(connection, keys, Text)
        of_key = (sent_rows.c.delivery == delivery) & (sent_rows.c.key == key)
        values = (select(sent_rows.c[name]).where(of_key).scalar_subquery() for name in SentRow._fields[1:])
        return {row[0]: SentRow(*row) for row in connection.execute(select(key, *values))}


def replace(
    store: Store, connection: Connection, delivery: int, old_keys: Iterable[str], new: Sequence[SentRow]
) -> None:
    if old := [{"of_delivery": delivery, "of_key": key} for key in old_keys]:
        connection.execute(sent_rows.delete().where(_IS_ROW), old)
    if new:
        store.database.insert_many(
            connection, sent_rows, [{"delivery": delivery} | row._asdict() for row in new]
        )


def manifest_parts(store: Store, delivery: int) -> Iterator[bytes]:
    query = select(sent_manifests.c.data).where(sent_manifests.c.delivery == delivery)
    return (data for (data,) in store.database.stream(query.order_by(sent_manifests.c.part)))


def save_manifest(connection: Connection, delivery: int, parts: Iterable[bytes]) -> None:
    connection.execute(sent_manifests.delete().where(sent_manifests.c.delivery == delivery))
    for number, data in enumerate(parts):
        connection.execute(sent_manifests.insert().values(delivery=delivery, part=number, data=data))


def delete(store: Store, delivery: int) -> None:
    some_keys = select(sent_rows.c.key).where(sent_rows.c.delivery == delivery).limit(ROWS_PER_TRANSACTION)
    while keys := [key for (key,) in store.database.rows(some_keys)]:
        with store.database.writing() as connection:
            replace(store, connection, delivery, keys, ())
    store.database.execute(sent_manifests.delete().where(sent_manifests.c.delivery == delivery))
