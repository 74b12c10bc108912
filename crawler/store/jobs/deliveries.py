"""Keeping a crawl's deliveries in step with its outputs, and finding those that have work."""

import json
import socket
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, case, select

from crawler.model.delivery import Cursor, Delivery, Destination
from crawler.store.database import advisory_lock
from crawler.store.jobs import sent
from crawler.store.jobs.leases import NOT_FAILING, Lease, failure_of, is_free, leased
from crawler.store.store import Store
from crawler.store.tables import deliveries
from crawler.store.text import storable
from crawler.store.waking import wake_deliveries

# A delivery that fails is tried again within this time, unless its receiver asks for a longer pause.
MAX_PAUSE_SECONDS = 30
_IS_ACTIVE = deliveries.c.destination.is_not(None)
_RETIRED = {"destination": None, "is_live": False, "holder": None, "leased_until": 0, **NOT_FAILING}


def set_destinations(store: Store, crawl: str, destinations: Sequence[Destination], run: int) -> None:
    """Those that the crawl already has carry on where they are. New ones begin with the run of this number.

    Of any others, only what their receivers have is kept, in case they are given again.
    """
    crawl, wanted = storable(crawl), {_name_of(one): one for one in destinations}
    in_order = select(deliveries).where(deliveries.c.crawl == crawl).order_by(deliveries.c.id)
    with store.database.writing() as connection:
        advisory_lock(connection, "deliveries")
        rows = {row.name: row for row in connection.execute(in_order.with_for_update())}
        others = deliveries.update().where(deliveries.c.crawl == crawl, deliveries.c.name.not_in(wanted))
        connection.execute(others.values(_RETIRED))
        for name, destination in wanted.items():
            values = {
                "destination": json.dumps(asdict(destination)),
                "is_live": destination.is_live,
                "host": destination.host,
            }
            if not (row := rows.get(name)):
                start = {"crawl": crawl, "name": name, "first_run": run, "cursor": Cursor(run).to_json()}
                connection.execute(deliveries.insert().values(values | start))
                continue
            if not row.destination:
                cursor = Cursor.from_json(row.cursor)
                cursor = cursor if cursor.run == run else replace(Cursor(run), told=cursor.told)
                values |= {"first_run": run, "cursor": cursor.to_json()}
            update = deliveries.update().where(deliveries.c.id == row.id)
            connection.execute(update.values(**values, wakes=deliveries.c.wakes + 1))


def _name_of(destination: Destination) -> str:
    return sha256(ascii((str(destination.kind), destination.target)).encode()).hexdigest()


def of_crawl(store: Store, crawl: str | None) -> list[Delivery]:
    """The deliveries of one crawl, or of all."""
    return _read(store, *([] if crawl is None else [deliveries.c.crawl == storable(crawl)]))


def find(store: Store, id: int) -> Delivery | None:
    return next(iter(_read(store, deliveries.c.id == id)), None)


def _read(store: Store, *conditions: ColumnElement[bool]) -> list[Delivery]:
    columns = [column for column in deliveries.c if column.name != "pending"]
    query = select(*columns, deliveries.c.pending.is_not(None).label("has_pending"))
    return [
        Delivery(
            row.id,
            row.crawl,
            Destination(**json.loads(row.destination)),
            row.first_run,
            Cursor.from_json(row.cursor),
            bool(row.has_pending),
            row.wakes,
            row.handled_wakes,
            failure_of(row),
        )
        for row in store.database.rows(query.where(_IS_ACTIVE, *conditions).order_by(deliveries.c.id))
    ]


def pending_event(store: Store, id: int) -> str | None:
    rows = store.database.rows(select(deliveries.c.pending).where(deliveries.c.id == id))
    return rows[0].pending if rows else None


def due_ids(store: Store, crawl: str | None) -> list[int]:
    """The deliveries that may have work, and that this machine could take now."""
    query = select(deliveries.c.id).where(
        _IS_ACTIVE,
        deliveries.c.wakes > deliveries.c.handled_wakes,
        is_free(deliveries, store.database.now()),
        deliveries.c.host.is_(None) | (deliveries.c.host == socket.gethostname()),
        *([] if crawl is None else [deliveries.c.crawl == storable(crawl)]),
    )
    return [id for (id,) in store.database.rows(query.order_by(deliveries.c.retry_at))]


def lease(store: Store, id: int) -> AbstractContextManager[Lease | None]:
    return leased(store, deliveries.c.id, id)


def wake(connection: Connection, crawl: str) -> None:
    """Have each of the crawl's deliveries look for work."""
    connection.execute(wake_deliveries(deliveries.c.crawl == storable(crawl), _IS_ACTIVE))


def wake_now(store: Store, crawl: str) -> None:
    """This also ends the pause of one that is failing, unless its receiver has asked for a long one."""
    is_long = deliveries.c.retry_at > store.database.now() + MAX_PAUSE_SECONDS
    update = wake_deliveries(deliveries.c.crawl == storable(crawl), _IS_ACTIVE)
    store.database.execute(update.values(retry_at=case((is_long, deliveries.c.retry_at), else_=0)))


def end_pause(store: Store, crawl: str, destination: Destination) -> None:
    is_this_delivery = (deliveries.c.crawl == storable(crawl)) & (deliveries.c.name == _name_of(destination))
    store.database.execute(deliveries.update().where(is_this_delivery).values(retry_at=0))


def wake_one(store: Store, id: int) -> None:
    store.database.execute(wake_deliveries(deliveries.c.id == id))


def delete(store: Store, crawl: str) -> None:
    of_this_crawl = deliveries.c.crawl == storable(crawl)
    for (id,) in store.database.rows(select(deliveries.c.id).where(of_this_crawl)):
        store.database.execute(deliveries.update().where(deliveries.c.id == id).values(_RETIRED))
        sent.delete(store, id)
        store.database.execute(deliveries.delete().where(deliveries.c.id == id))
