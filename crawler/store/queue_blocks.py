"""The blocks of queued requests that have spilled out of Redis."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from crawler.model.capture import zstd
from crawler.model.record import StoreError
from crawler.store.deleting import delete_rows
from crawler.store.store import LOCK_RUN, Store
from crawler.store.tables import queue_blocks, runs


def write(store: Store, run_id: str, blocks: Mapping[str, bytes]) -> None:
    """Keep blocks by their ids. One that is there already is left alone."""
    packed = {id: zstd.compress(text) for id, text in blocks.items()}
    with store.database.writing(sum(map(len, packed.values()))) as connection:
        if (run := connection.scalar(LOCK_RUN, {"id": run_id})) is None:
            raise StoreError(f"the result store {store.display_url} no longer holds this run")
        rows = [{"run": run, "id": id, "data": data} for id, data in packed.items()]
        connection.execute(store.database.insert_or_ignore(queue_blocks), rows)


def read(store: Store, run_id: str, ids: Collection[str]) -> dict[str, bytes]:
    run = select(runs.c.run).where(runs.c.id == run_id).scalar_subquery()
    query = select(queue_blocks.c.id, queue_blocks.c.data)
    rows = store.database.rows(query.where(queue_blocks.c.run == run, queue_blocks.c.id.in_(ids)))
    if len(rows) < len(ids):
        raise StoreError(
            f"the result store {store.display_url} has lost a part of the queue; "
            "restore a later backup of it, or start over with --new-run"
        )
    return {row.id: zstd.decompress(row.data) for row in rows}


def delete(store: Store, run_id: str) -> None:
    """Call this only once Redis has forgotten the run."""
    for (run,) in store.database.rows(select(runs.c.run).where(runs.c.id == run_id)):
        for _ in delete_rows(store.database, run, queue_blocks.c.id):
            pass
