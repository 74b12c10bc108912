"""Finds how a run differs from the rows that a receiver has. It removes a row only when a table would."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import NamedTuple

from crawler.export.manifest import lines_in_parts, read_manifest
from crawler.export.rows import all_rows, is_row_key
from crawler.export.webhook import events
from crawler.store.changes import crawl_fields, differing_fields, digest_of
from crawler.store.jobs import sent
from crawler.store.jobs.sent import SentRow
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import snapshot
from crawler.store.store import Store

_CREATE_TABLES = """
CREATE TABLE sent (key PRIMARY KEY, digest, size) WITHOUT ROWID;
CREATE TABLE gone (key, size);
CREATE TABLE differing (key, url, type, data, digest, depth, referrer, is_sent, size);
CREATE TABLE manifest (part);
"""


class Batch(NamedTuple):
    # The entries of one event.
    changes: list[str]
    # What that event does to the receiver's rows.
    old_keys: list[str]
    new_rows: list[SentRow]


@contextmanager
def find_differences(
    store: Store, delivery: int, run_id: str, *, may_remove: bool
) -> Iterator["Differences"]:
    """The run is copied to a temporary file first, so that a slow receiver keeps no transaction open."""
    with scratch_database() as scratch:
        scratch.executescript(_CREATE_TABLES)
        scratch.executemany("INSERT INTO sent VALUES (?, ?, ?)", sent.digests(store, delivery))
        with (
            snapshot(store, run_id) as run,
            read_manifest(
                lambda: lines_in_parts(sent.manifest_parts(store, delivery)), run, is_row_key
            ) as manifest,
        ):
            for key, item in all_rows(run, scratch):
                manifest.add(key, item.page)
                digest = digest_of(json.loads(item.data), item)
                old_digest, old_size = scratch.execute(
                    "SELECT digest, size FROM sent WHERE key = ?", (key,)
                ).fetchone() or (None, 0)
                if digest != old_digest:
                    size = len(item.url) + len(item.data) + old_size
                    values = (
                        key,
                        item.url,
                        item.type,
                        item.data,
                        digest,
                        item.depth,
                        item.referrer,
                        bool(old_digest),
                        size,
                    )
                    scratch.execute("INSERT INTO differing VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            gone = zip(manifest.find_gone(may_remove=may_remove))
            scratch.executemany("INSERT INTO gone SELECT key, size FROM sent WHERE key = ?", gone)
            scratch.executemany("INSERT INTO manifest VALUES (?)", zip(manifest.parts()))
        yield Differences(store, delivery, scratch)


class Differences:
    """Send the removals, save the manifest, and then send the rest, as `Manifest` explains."""

    def __init__(self, store: Store, delivery: int, scratch: sqlite3.Connection) -> None:
        self._store, self._delivery, self._scratch = store, delivery, scratch
        scratch.row_factory = sqlite3.Row

    def removals(self) -> Iterator[Batch]:
        for rows in self._in_batches("gone"):
            old = sent.find(self._store, self._delivery, [row["key"] for row in rows]).values()
            changes = [events.change(row.key, row.url, row.type, [], row.data, None) for row in old]
            yield Batch(changes, [row.key for row in old], [])

    def manifest_parts(self) -> Iterator[bytes]:
        return (part for (part,) in self._scratch.execute("SELECT part FROM manifest"))

    def additions_and_edits(self) -> Iterator[Batch]:
        for rows in self._in_batches("differing"):
            old_keys = [row["key"] for row in rows if row["is_sent"]]
            old = sent.find(self._store, self._delivery, old_keys) if old_keys else {}
            changes = [_change(row, old.get(row["key"])) for row in rows]
            yield Batch(changes, old_keys, [SentRow(*row[: len(SentRow._fields)]) for row in rows])

    def _in_batches(self, table: str) -> Iterator[list[sqlite3.Row]]:
        return events.in_batches(self._scratch.execute(f"SELECT * FROM {table}"), itemgetter("size"))


def _change(row: sqlite3.Row, old: SentRow | None) -> str:
    fields = []
    if old:
        item = json.loads(row["data"])
        skipped = crawl_fields(item, row["depth"], row["referrer"])
        fields = differing_fields(json.loads(old.data), old.url, item, row["url"], skipped)
    return events.change(row["key"], row["url"], row["type"], fields, old.data if old else None, row["data"])
