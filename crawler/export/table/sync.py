"""Makes a table equal to a run, in one transaction. The rows wait in a temporary file until that begins."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path

from crawler.export import atomic
from crawler.export.columns import infer_columns, parse_item
from crawler.export.exporter import explaining_os_errors
from crawler.export.manifest import Manifest, read_manifest
from crawler.export.table import ownership
from crawler.export.table.address import read_address
from crawler.export.table.columns import Column, cell, columns_for
from crawler.export.table.statements import TableWriter
from crawler.model.spellings import normalized
from crawler.store.database import Database, advisory_lock
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import Snapshot, SourcedItem
from crawler.store.store import ROW_OVERHEAD_BYTES, database_at
from crawler.wording import pluralize

_ROW_KEY = re.compile("[0-9a-f]{32}")
# `counts` says how many items without a key each page has given so far, for each type.
_CREATE_TABLES = "CREATE TABLE rows (key, url, type, data); CREATE TABLE counts (page PRIMARY KEY, count)"
_COUNT = "INSERT INTO counts VALUES (?, 1) ON CONFLICT (page) DO UPDATE SET count = count + 1 RETURNING count"


def shown(target: str) -> str:
    """The output for a message, without any password."""
    address = read_address(target)
    return f'the table "{address.table}" in {database_at(address.database_url).display_url}'


def check(target: str, crawl: str) -> None:
    """Refuse a table that could not be written. A table that is missing is made, and then not kept."""
    if path := _missing_file(target):
        with explaining_os_errors(str(path)):
            atomic.check_writable(path.parent)
        return
    with _opened(target) as (database, name), database.writing() as connection:
        if ownership.find_own_table(connection, name, crawl):
            connection.exec_driver_sql(f'UPDATE "{name}" SET _url = _url WHERE false')
        else:
            TableWriter(database, connection, name).create()
        connection.rollback()


def exists(target: str, crawl: str) -> bool:
    if _missing_file(target):
        return False
    with _opened(target) as (database, name), database.reading() as connection:
        return bool(ownership.find_own_table(connection, name, crawl))


def write(target: str, run: Snapshot, warn: Callable[[str], None], *, may_remove: bool) -> int:
    """Return the number of items written."""
    if path := _missing_file(target):
        # The store's own way of making a file would also change how it is journaled.
        with explaining_os_errors(str(path)):
            path.touch()
    with _opened(target) as (database, name):
        # This is a compare-and-set, which fails if another export has written the table meanwhile.
        while (counts := _try_to_write(database, name, run, may_remove)) is None:
            pass
    count, unchecked = counts
    if unchecked:
        warn(f"{shown(target)} also keeps {pluralize(unchecked, 'row')} that this run could not check")
    return count


def _try_to_write(database: Database, name: str, run: Snapshot, may_remove: bool) -> tuple[int, int] | None:
    """Returns how many rows the run has, and how many others stay."""
    crawl = run.row.crawl
    with database.reading() as connection:
        before = ownership.find_own_table(connection, name, crawl)

    def earlier_lines() -> Iterator[str]:
        with database.reading() as connection:
            yield from ownership.manifest_lines(connection, name) if before else ()

    with scratch_database() as scratch, read_manifest(earlier_lines, run, _ROW_KEY.fullmatch) as manifest:
        count, size = _stage_rows(scratch, run, manifest)
        shapes = infer_columns(lambda: (data for (data,) in scratch.execute("SELECT data FROM rows")))
        gone = manifest.find_gone(may_remove=may_remove)
        with database.writing(size + ROW_OVERHEAD_BYTES * manifest.count_earlier()) as connection:
            advisory_lock(connection, "output tables")
            if ownership.find_own_table(connection, name, crawl) != before:
                return None
            writer, table = TableWriter(database, connection, name), before or ownership.OwnTable({}, [], "")
            if not before:
                writer.create()
            columns = columns_for(shapes, table.columns, table.all_names)
            _change_columns(writer, table.columns, columns)
            writer.delete(gone)
            writer.upsert(columns.values(), _rows(scratch, columns))
            ownership.note_table(connection, name, crawl, columns, manifest.lines())
        return count, sum(1 for _ in manifest.unchecked_files())


def _missing_file(target: str) -> Path | None:
    scheme, _, path = read_address(target).database_url.partition("://")
    return Path(path) if scheme == "sqlite" and not Path(path).exists() else None


@contextmanager
def _opened(target: str) -> Iterator[tuple[Database, str]]:
    """The database, and the name of the table."""
    address = read_address(target)
    database = database_at(address.database_url)
    database.noun, database.flag = "the database", "-o"
    try:
        with database.translating_errors("open"):
            database.prepare(create=False)
        yield database, address.table
    finally:
        database.engine.dispose()


def _stage_rows(scratch: sqlite3.Connection, run: Snapshot, manifest: Manifest) -> tuple[int, int]:
    """Returns how many rows there are, and about how many bytes they take to write."""
    scratch.executescript(_CREATE_TABLES)
    count = size = 0
    for item in run.sourced_items():
        key = item.key or _key_by_page(scratch, item)
        scratch.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (key, item.url, item.type, item.data))
        manifest.add(key, item.page)
        count, size = count + 1, size + len(item.data) + ROW_OVERHEAD_BYTES
    return count, size


def _key_by_page(scratch: sqlite3.Connection, item: SourcedItem) -> str:
    """An item without an --item-key is known by its page's URL, and by its place among that page's items."""
    page = ascii((normalized(item.url), item.type))
    [(place,)] = scratch.execute(_COUNT, (page,)).fetchall()
    return blake2b(f"{page} {place}".encode(), digest_size=16).hexdigest()


def _change_columns(writer: TableWriter, old: dict[str, Column], new: dict[str, Column]) -> None:
    for field, column in new.items():
        if field not in old:
            writer.add_column(column)
        elif column != old[field]:
            writer.widen_column(old[field], column)


def _rows(scratch: sqlite3.Connection, columns: dict[str, Column]) -> Iterator[list[object]]:
    for *own_values, data in scratch.execute("SELECT * FROM rows"):
        item = parse_item(data)
        yield [*own_values, *(cell(item.get(field), column.type) for field, column in columns.items())]
