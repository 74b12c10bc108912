"""The server's further keys. Only their hashes are stored."""

from dataclasses import asdict, dataclass, fields

from sqlalchemy import ColumnElement, select

from crawler.store.store import Store
from crawler.store.tables import keys
from crawler.store.text import storable


@dataclass(frozen=True)
class StoredKey:
    id: str
    name: str
    read_only: bool
    # The most pages in one run, and the most crawls that run or are scheduled at once.
    max_pages: int
    max_crawls: int
    # Seconds since the epoch.
    created_at: float


def add(store: Store, key: StoredKey, digest: str) -> None:
    store.database.execute(keys.insert().values(asdict(key) | {"name": storable(key.name), "digest": digest}))


def with_digest(store: Store, digest: str) -> StoredKey | None:
    return next(iter(_read(store, keys.c.digest == digest)), None)


def with_id(store: Store, id: str) -> StoredKey | None:
    return next(iter(_read(store, keys.c.id == storable(id))), None)


def all_keys(store: Store) -> list[StoredKey]:
    return _read(store)


def delete(store: Store, id: str) -> bool:
    return bool(store.database.execute(keys.delete().where(keys.c.id == storable(id))))


def _read(store: Store, *conditions: ColumnElement[bool]) -> list[StoredKey]:
    query = select(*(keys.c[field.name] for field in fields(StoredKey))).where(*conditions)
    return [StoredKey(**row._mapping) for row in store.database.rows(query.order_by(keys.c.created_at))]
