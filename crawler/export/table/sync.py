"""Makes a table equal to a run, in one transaction. The rows wait in a temporary file until that begins."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from crawler.export import atomic
from crawler.export.columns import infer_columns
from crawler.export.exporter import explaining_os_errors
from crawler.export.manifest import Manifest, lines_in_parts, read_manifest
from crawler.export.rows import all_rows, is_row_key
from crawler.export.table import ownership
from crawler.export.table.address import read_address
from crawler.export.table.columns import Column, cells, columns_for
from crawler.export.table.statements import TableWriter
from crawler.store.database import Database, advisory_lock
from crawler.store.scratch import scratch_database
from crawler.store.snapshots import Snapshot
from crawler.store.store import ROW_OVERHEAD_BYTES, database_at
from crawler.wording import pluralize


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
    with opened(target) as (database, name), database.writing() as connection:
        if ownership.find_own_table(connection, name, crawl):
            connection.exec_driver_sql(f'UPDATE "{name}" SET _url = _url WHERE false')
        else:
            TableWriter(database, connection, name).create()
        connection.rollback()


def exists(target: str, crawl: str) -> bool:
    if _missing_file(target):
        return False
    with opened(target) as (database, name), database.reading() as connection:
        return bool(ownership.find_own_table(connection, name, crawl))


def write(
    target: str,
    run: Snapshot,
    warn: Callable[[str], None],
    *,
    may_remove: bool,
    check_still_wanted: Callable[[], None] = lambda: None,
) -> int:
    """Return the number of items written. `check_still_wanted` may raise once the table is locked."""
    with opened(target, create=True) as (database, name):
        # This is a compare-and-set, which fails if another export has written the table meanwhile.
        while (counts := _try_to_write(database, name, run, may_remove, check_still_wanted)) is None:
            pass
    count, unchecked = counts
    if unchecked:
        warn(f"{shown(target)} also keeps {pluralize(unchecked, 'row')} that this run could not check")
    return count


def _try_to_write(
    database: Database, name: str, run: Snapshot, may_remove: bool, check_still_wanted: Callable[[], None]
) -> tuple[int, int] | None:
    """Returns how many rows the run has, and how many others stay."""
    crawl = run.row.crawl
    with database.reading() as connection:
        before = ownership.find_own_table(connection, name, crawl)

    def earlier_lines() -> Iterator[str]:
        with database.reading() as connection:
            yield from lines_in_parts(ownership.manifest_parts(connection, name)) if before else ()

    with scratch_database() as scratch, read_manifest(earlier_lines, run, is_row_key) as manifest:
        count, size = _stage_rows(scratch, run, manifest)
        shapes = infer_columns(lambda: (data for (data,) in scratch.execute("SELECT data FROM rows")))
        gone = manifest.find_gone(may_remove=may_remove)
        with database.writing(size + ROW_OVERHEAD_BYTES * manifest.count_earlier()) as connection:
            advisory_lock(connection, "output tables")
            if ownership.find_own_table(connection, name, crawl) != before:
                return None
            check_still_wanted()
            ownership.make_own_tables(connection)
            writer, table = TableWriter(database, connection, name), before or ownership.OwnTable({}, [], "")
            if not before:
                writer.create()
            columns = columns_for(shapes, table.columns, table.all_names)
            writer.change_columns(table.columns, columns)
            writer.delete(
                chain(gone, _stale_live_keys(scratch, ownership.live_keys(connection, name), manifest))
            )
            writer.upsert(columns.values(), _rows(scratch, columns))
            ownership.note_table(connection, name, crawl, columns)
            ownership.note_manifest(connection, name, manifest.parts())
        return count, sum(1 for _ in manifest.unchecked_files())


def _missing_file(target: str) -> Path | None:
    scheme, _, path = read_address(target).database_url.partition("://")
    return Path(path) if scheme == "sqlite" and not Path(path).exists() else None


@contextmanager
def opened(target: str, *, create: bool = False) -> Iterator[tuple[Database, str]]:
    """The database, and the name of the table."""
    if create and (path := _missing_file(target)):
        # The store's own way of making a file would also change how it is journaled.
        with explaining_os_errors(str(path)):
            path.touch()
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
    scratch.executescript("CREATE TABLE rows (key, url, type, data); CREATE TABLE live (key)")
    count = size = 0
    for key, item in all_rows(run, scratch):
        scratch.execute("INSERT INTO rows VALUES (?, ?, ?, ?)", (key, item.url, item.type, item.data))
        manifest.add(key, item.page)
        count, size = count + 1, size + len(item.data) + ROW_OVERHEAD_BYTES
    return count, size


def _stale_live_keys(scratch: sqlite3.Connection, keys: Iterable[str], manifest: Manifest) -> Iterator[str]:
    """The rows that were added live, by a run that was not published or for items that it then replaced."""
    scratch.executemany(
        "INSERT INTO live VALUES (?)", zip(key for key in keys if not manifest.is_current(key))
    )
    return (key for (key,) in scratch.execute("SELECT key FROM live"))


def _rows(scratch: sqlite3.Connection, columns: dict[str, Column]) -> Iterator[list[object]]:
    return (
        [*own_values, *cells(data, columns)] for *own_values, data in scratch.execute("SELECT * FROM rows")
    )
