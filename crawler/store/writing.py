"""Writes a batch of commits, inside a transaction that holds the run's lock.

Writing is idempotent. A request's rows are replaced only by a commit with a higher sequence number, so a
batch may be written twice, and batches may arrive in any order.
"""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, Connection, Table, bindparam, select

from crawler.frontier.identity import IdentityRules
from crawler.model.capture import Capture, zstd
from crawler.model.item import STAND_IN, Item, as_item, type_of
from crawler.model.record import RECORD_FIELDS, Commit, Record
from crawler.store.database import Database, advisory_lock, each_of
from crawler.store.item_keys import NewItem, release_keys, without_duplicates
from crawler.store.page_nodes import GONE_STATUSES
from crawler.store.tables import (
    REFERENCE_TABLES,
    attachments,
    bodies,
    captures,
    files,
    items,
    kept_items,
    kept_pages,
    pages,
    refusals,
    url_hash,
)
from crawler.store.text import storable, storable_json

_DELETE_PAGE = pages.delete().where(pages.c.run == bindparam("run"), pages.c.id == bindparam("page"))
_DELETE_CAPTURE = captures.delete().where(
    captures.c.run == bindparam("run"), captures.c.page == bindparam("page")
)
_DELETE_ATTACHMENTS = attachments.delete().where(
    attachments.c.run == bindparam("run"), attachments.c.page == bindparam("page")
)
_DELETE_ATTACHMENT_OF_KIND = _DELETE_ATTACHMENTS.where(attachments.c.kind == bindparam("kind"))
_DELETE_ITEMS = items.delete().where(
    # Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
    items.c.run + 0 == bindparam("run"),
    items.c.sequence == bindparam("sequence"),
    items.c.page == bindparam("page"),
)


def write_batch(
    database: Database,
    connection: Connection,
    run: int,
    batch: Sequence[Commit],
    rules: IdentityRules,
    *,
    was_emptied: bool = False,
) -> bool:
    """Return whether the batch had any record that the store lacked."""
    newest, released_keys = _supersede_stored(connection, run, batch)
    if was_emptied:
        _supersede_leftovers(connection, run, newest)
    if newest:
        database.insert_many(
            connection, pages, [_page_row(run, commit.sequence, record, rules) for record, commit in newest]
        )
    new_items = [
        NewItem(
            _item_row(run, commit.sequence, record, item),
            record.outcome == "failed" or (item.key or "").endswith(STAND_IN),
        )
        for record, commit in newest
        for item in map(as_item, commit.items)
    ]
    if item_rows := without_duplicates(connection, run, new_items, released_keys):
        database.insert_many(connection, items, item_rows)
    if refusal_rows := _refusal_rows(run, batch, rules):
        database.insert_many_or_ignore(connection, refusals, refusal_rows)
    if attachment_rows := [
        {
            "run": run,
            "page": record.id,
            "kind": kind,
            "sequence": commit.sequence,
            "data": zstd.compress(text.encode()),
        }
        for record, commit in newest
        for kind, text in commit.attachments.items()
    ]:
        connection.execute(attachments.insert(), attachment_rows)

    # A commit without a record can still bring saved files.
    commits = [commit for _, commit in newest] + [commit for commit in batch if commit.record is None]
    if saved := {storable(name): body for commit in commits for name, body in commit.files.items()}:
        _write_content(database, connection, run, files, saved)
    if captured := [(commit.sequence, commit.capture) for _, commit in newest if commit.capture]:
        connection.execute(captures.insert(), [_capture_row(run, *pair) for pair in captured])
        if compressed := {digest: blob for _, capture in captured for digest, blob in capture.blobs.items()}:
            _write_content(database, connection, run, bodies, compressed)
    return bool(newest)


def _supersede_stored(
    connection: Connection, run: int, batch: Sequence[Commit]
) -> tuple[list[tuple[Record, Commit]], list[str]]:
    """Return the commits that are the newest for their request, in order. Delete the rows they replace.

    Also return the keys of the items that were deleted.
    """
    newest: dict[int, tuple[Record, Commit]] = {}
    for commit in sorted(batch, key=lambda commit: commit.sequence):
        if commit.record is not None:
            # Removing the older commit first keeps the dict in order of sequence.
            newest.pop(commit.record.id, None)
            newest[commit.record.id] = commit.record, commit

    replaced = []
    for id, stored_sequence in _stored_sequences(connection, run, list(newest)):
        if newest[id][1].sequence > stored_sequence:
            replaced.append({"run": run, "page": id, "sequence": stored_sequence})
        else:
            del newest[id]
    released_keys = [key for commit in replaced for key in release_keys(connection, **commit)]
    if replaced:
        for statement in (_DELETE_ITEMS, _DELETE_PAGE, _DELETE_CAPTURE, _DELETE_ATTACHMENTS):
            connection.execute(statement, replaced)
    return list(newest.values()), released_keys


def _supersede_leftovers(connection: Connection, run: int, newest: Sequence[tuple[Record, Commit]]) -> None:
    """A run that was emptied keeps its captures and attachments, until a commit brings others for them."""
    captured = [{"run": run, "page": record.id} for record, commit in newest if commit.capture]
    attached = [
        {"run": run, "page": record.id, "kind": kind}
        for record, commit in newest
        for kind in commit.attachments
    ]
    for statement, rows in ((_DELETE_CAPTURE, captured), (_DELETE_ATTACHMENT_OF_KIND, attached)):
        if rows:
            connection.execute(statement, rows)


def supersede_kept(connection: Connection, run: int, batch: Sequence[Commit]) -> None:
    """A published run may get more results, as after a retry. They replace what it has kept for them."""
    read = [
        (record.id, commit.items)
        for commit in batch
        if (record := commit.record) and (record.outcome == "done" or record.status in GONE_STATUSES)
    ]
    ids = [{"page": id} for id, _ in read]
    keys = [{"key": key} for _, texts in read for text in texts if (key := as_item(text).key)]
    # Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
    of_run = kept_items.delete().where(kept_items.c.run + 0 == run)
    for statement, rows in (
        (of_run.where(kept_items.c.page == bindparam("page")), ids),
        (of_run.where(kept_items.c.key == bindparam("key")), keys),
        (kept_pages.delete().where(kept_pages.c.run == run, kept_pages.c.id == bindparam("page")), ids),
    ):
        if rows:
            connection.execute(statement, rows)


def _stored_sequences(connection: Connection, run: int, ids: list[int]) -> list[tuple[int, int]]:
    id = each_of(connection, ids, BigInteger)
    stored = select(pages.c.sequence).where(pages.c.run == run, pages.c.id == id).scalar_subquery()
    return [(id, sequence) for id, sequence in connection.execute(select(id, stored)) if sequence is not None]


def _page_row(run: int, sequence: int, record: Record, rules: IdentityRules) -> dict[str, Any]:
    row: dict[str, Any] = {"run": run, "sequence": sequence, "url_hash": url_hash(record.url, rules)}
    for name in RECORD_FIELDS:
        value = getattr(record, name)
        row[name] = storable(value) if isinstance(value, str) else value
    if record.request is not None:
        row["request"] = record.request.encode("utf-8", "surrogatepass")
    return row


def _item_row(run: int, sequence: int, record: Record, item: Item) -> dict[str, Any]:
    return {
        "run": run,
        "page": record.id,
        "sequence": sequence,
        "data": storable_json(item),
        "type": storable(type_of(item, record.parser)),
        "key": item.key and item.key.removesuffix(STAND_IN),
        "file_links": json.dumps(item.file_links) if item.file_links else None,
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


def _refusal_rows(run: int, batch: Sequence[Commit], rules: IdentityRules) -> list[dict[str, Any]]:
    # A site's pages share most of their outward links, so each URL is hashed only once in a batch.
    rows: dict[str, dict[str, Any]] = {}
    for commit in batch:
        for url, reason in commit.refusals:
            if url not in rows:
                rows[url] = {
                    "run": run,
                    "url_hash": url_hash(url, rules),
                    "url": storable(url),
                    "reason": storable(reason),
                    "referrer": commit.referrer and storable(commit.referrer),
                }
    return list(rows.values())


def _write_content(
    database: Database, connection: Connection, run: int, table: Table, contents: dict[str, bytes]
) -> None:
    # The lock stops the deletion of another run from removing content that this run is about to refer to.
    advisory_lock(connection, "files", shared=True)
    # All writers insert in the same order, which prevents a deadlock between the writers of two runs.
    names = sorted(contents)
    connection.execute(
        database.insert_or_ignore(table), [{"name": name, "body": contents[name]} for name in names]
    )
    connection.execute(
        database.insert_or_ignore(REFERENCE_TABLES[table]), [{"run": run, "name": name} for name in names]
    )
