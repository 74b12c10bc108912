"""Writes a batch of deliveries, inside a transaction in which it is this writer's turn."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Table, bindparam, select

from crawler.model.capture import Capture
from crawler.model.record import Commit, Record
from crawler.store.database import Backend
from crawler.store.tables import USERS_OF, bodies, captures, files, items, pages, refusals, url_hash
from crawler.store.text import storable, storable_json

_DROP_PAGE = pages.delete().where(pages.c.run == bindparam("of"), pages.c.id == bindparam("request_id"))
_DROP_CAPTURE = captures.delete().where(
    captures.c.run == bindparam("of"), captures.c.page == bindparam("request_id")
)
_DROP_ITEMS = items.delete().where(
    # Adding 0 keeps PostgreSQL from reading the whole run through the other index.
    items.c.run + 0 == bindparam("of"),
    items.c.sequence == bindparam("old"),
    items.c.page == bindparam("request_id"),
)


def write_batch(backend: Backend, connection: Connection, run: int, batch: Sequence[Commit]) -> None:
    news = _make_room(backend, connection, run, batch)
    if news:
        connection.execute(pages.insert(), [_page_row(run, d.sequence, record) for record, d in news])
    item_rows = [
        {"run": run, "page": record.id, "sequence": d.sequence, "data": storable_json(item)}
        for record, d in news
        for item in d.items
    ]
    if item_rows:
        connection.execute(items.insert(), item_rows)
    if refusal_rows := _refusal_rows(run, batch):
        connection.execute(backend.insert_new(refusals), refusal_rows)
    current = [d for _, d in news] + [d for d in batch if d.record is None]
    if saved := {storable(name): body for d in current for name, body in d.files.items()}:
        _write_shared(backend, connection, run, files, saved)
    if captured := [(d.sequence, d.capture) for _, d in news if d.capture]:
        connection.execute(captures.insert(), [_capture_row(run, *one) for one in captured])
        if packed := {capture.digest: capture.packed for _, capture in captured if capture.digest}:
            _write_shared(backend, connection, run, bodies, packed)


def _make_room(
    backend: Backend, connection: Connection, run: int, batch: Sequence[Commit]
) -> list[tuple[Record, Commit]]:
    """The deliveries that are their request's newest, in order. What they replace is deleted."""
    newest: dict[int, tuple[Record, Commit]] = {}
    for delivery in sorted(batch, key=lambda delivery: delivery.sequence):
        if delivery.record is not None:
            newest.pop(delivery.record.id, None)
            newest[delivery.record.id] = delivery.record, delivery

    replaced = []
    for id, stored in _stored_sequences(backend, connection, run, list(newest)):
        if newest[id][1].sequence > stored:
            replaced.append({"of": run, "request_id": id, "old": stored})
        else:
            del newest[id]
    if replaced:
        connection.execute(_DROP_ITEMS, replaced)
        connection.execute(_DROP_PAGE, replaced)
        connection.execute(_DROP_CAPTURE, replaced)
    return list(newest.values())


def _stored_sequences(
    backend: Backend, connection: Connection, run: int, ids: list[int]
) -> list[tuple[int, int]]:
    # A look-up for each id. Given "id IN (...)", PostgreSQL reads all of a run that it takes to be tiny.
    id = backend.column_of(ids)
    stored = select(pages.c.sequence).where(pages.c.run == run, pages.c.id == id).scalar_subquery()
    return [(id, sequence) for id, sequence in connection.execute(select(id, stored)) if sequence is not None]


def _page_row(run: int, sequence: int, record: Record) -> dict[str, Any]:
    return {
        "run": run,
        "id": record.id,
        "url": storable(record.url),
        "outcome": record.outcome,
        "reason": record.reason and storable(record.reason),
        "detail": record.detail and storable(record.detail),
        "status": record.status,
        "depth": record.depth,
        "referrer": record.referrer and storable(record.referrer),
        "parent": record.parent,
        "method": storable(record.method),
        "parser": storable(record.parser),
        "attempts": record.attempts,
        "fetched_at": record.fetched_at,
        "seconds": record.seconds,
        "size": record.size,
        "media_type": record.media_type and storable(record.media_type),
        "location": record.location and storable(record.location),
        "request": None if record.request is None else record.request.encode("utf-8", "surrogatepass"),
        "sequence": sequence,
        "url_hash": url_hash(record.url),
    }


def _capture_row(run: int, sequence: int, capture: Capture) -> dict[str, Any]:
    return {
        "run": run,
        "page": capture.id,
        "sequence": sequence,
        "key": capture.key,
        "is_seed": capture.seed is not None,
        "status": None if capture.problem else capture.status,
        "body": capture.digest,
        "data": capture.to_json(),
    }


def _refusal_rows(run: int, batch: Sequence[Commit]) -> list[dict[str, Any]]:
    # A site's pages share most of their outward links, so each URL is hashed once a batch.
    rows: dict[str, dict[str, Any]] = {}
    for delivery in batch:
        for url, reason in delivery.refusals:
            if url not in rows:
                rows[url] = {
                    "run": run,
                    "url_hash": url_hash(url),
                    "url": storable(url),
                    "reason": storable(reason),
                    "referrer": delivery.referrer and storable(delivery.referrer),
                }
    return list(rows.values())


def _write_shared(
    backend: Backend, connection: Connection, run: int, table: Table, named: dict[str, bytes]
) -> None:
    # Keeps a run that is being deleted from taking a file that this one is about to share.
    backend.lock(connection, "files", shared=True)
    # In one order for all, or writers of two runs could each wait for a file that the other has.
    names = sorted(named)
    connection.execute(backend.insert_new(table), [{"name": name, "body": named[name]} for name in names])
    connection.execute(backend.insert_new(USERS_OF[table]), [{"run": run, "name": name} for name in names])
