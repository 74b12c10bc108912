"""`live=true`: writing rows while their run is going on. The export at its end makes the table exact."""

from collections.abc import Sequence

from crawler.export.columns import infer_columns
from crawler.export.rows import KeyedItem
from crawler.export.table import ownership
from crawler.export.table.columns import Column, Type, cells, columns_for
from crawler.export.table.statements import TableWriter
from crawler.export.table.sync import opened
from crawler.store.database import advisory_lock


def write_rows(target: str, crawl: str, rows: Sequence[KeyedItem]) -> None:
    size = sum(len(row.item.data) for row in rows)
    with opened(target, create=True) as (database, name), database.writing(size) as connection:
        advisory_lock(connection, "output tables")
        writer = TableWriter(database, connection, name)
        if not (table := ownership.find_own_table(connection, name, crawl)):
            table = ownership.OwnTable({}, [], "")
            writer.create()
            ownership.make_own_tables(connection)
            # A table of this name may have been dropped.
            ownership.note_manifest(connection, name, ())
        # The run may yet prove broken, so it must not turn a column of numbers into one of text for good.
        if not _fit(rows, table):
            rows = [row for row in rows if _fit([row], table)]
        columns = _columns_with(rows, table)
        writer.change_columns(table.columns, columns)
        ownership.note_live_rows(connection, name, writer.missing_keys([row.key for row in rows]))
        writer.upsert(
            columns.values(), ([key, item.url, item.type, *cells(item.data, columns)] for key, item in rows)
        )
        ownership.note_table(connection, name, crawl, columns)


def _columns_with(rows: Sequence[KeyedItem], table: ownership.OwnTable) -> dict[str, Column]:
    return columns_for(infer_columns(lambda: (row.item.data for row in rows)), table.columns, table.all_names)


def _fit(rows: Sequence[KeyedItem], table: ownership.OwnTable) -> bool:
    columns = _columns_with(rows, table)
    return all(columns[field].type in (old.type, Type.NUMERIC) for field, old in table.columns.items())
