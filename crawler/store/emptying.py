"""Emptying a run whose spider starts again from the beginning, and the attachments that it does so from."""

from collections.abc import Collection

from sqlalchemy import func, select

from crawler.model.capture import zstd
from crawler.store import queue_blocks
from crawler.store.deleting import delete_rows
from crawler.store.publishing import withdraw
from crawler.store.queries import run_key
from crawler.store.store import ROWS_PER_TRANSACTION, Store
from crawler.store.tables import attachments, duplicate_items, item_keys, items, pages, refusals, runs

_RESULT_KEYS = (items.c.id, item_keys.c.key, duplicate_items.c.id, pages.c.id, refusals.c.url_hash)


def empty_run(store: Store, run_id: str) -> None:
    """Delete its records and items. Its archive and its attachments stay. Drain its outbox first."""
    [(run,)] = store.database.rows(select(run_key(run_id)))
    # A slow drainer may still hold some of the old commits, and must not bring them back.
    newest = select(func.max(pages.c.sequence)).where(pages.c.run == run).scalar_subquery()
    through = func.coalesce(newest, runs.c.emptied_through, 0)
    store.database.execute(runs.update().where(runs.c.run == run).values(emptied_through=through))
    withdraw(store, run_id)
    for key in _RESULT_KEYS:
        for _ in delete_rows(store.database, run, key):
            pass
    store.database.execute(
        runs.update().where(runs.c.run == run).values(duplicate_items=0, health=None, ending=None)
    )
    queue_blocks.delete(store, run_id)


def attachment_sequences(store: Store, run_id: str, kind: str) -> dict[int, int]:
    """For the id of each request that has an attachment of this kind, the sequence number of its commit."""
    query = select(attachments.c.page, attachments.c.sequence)
    rows = store.database.stream(
        query.where(attachments.c.run == run_key(run_id), attachments.c.kind == kind)
    )
    return {row.page: row.sequence for row in rows}


def attachments_of(store: Store, run_id: str, request_id: int) -> dict[str, str]:
    query = select(attachments.c.kind, attachments.c.data)
    rows = store.database.rows(
        query.where(attachments.c.run == run_key(run_id), attachments.c.page == request_id)
    )
    return {row.kind: zstd.decompress(row.data).decode() for row in rows}


def delete_attachments(store: Store, run_id: str, kind: str, request_ids: Collection[int]) -> None:
    ids = list(request_ids)
    of_kind = attachments.delete().where(attachments.c.run == run_key(run_id), attachments.c.kind == kind)
    for start in range(0, len(ids), ROWS_PER_TRANSACTION):
        store.database.execute(
            of_kind.where(attachments.c.page.in_(ids[start : start + ROWS_PER_TRANSACTION]))
        )
