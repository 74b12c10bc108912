"""The SQL that changes the user's table. Names have only letters, digits and "_", and are quoted."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, MetaData, Table, bindparam, text

from crawler.export.table.columns import OWN_COLUMNS, Column, Type
from crawler.store.database import Database

_STAGING = Table("crawlery_staging", MetaData())
_SELECT_INDEXES = text(
    "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = :table AND sql IS NOT NULL"
)
_OWN = [Column(name, Type.TEXT) for name in OWN_COLUMNS]
_BATCH_ROWS, _BATCH_BYTES = 5000, 4_000_000
_SQLITE_TYPES: dict[str, str] = {Type.BIGINT: "INTEGER", Type.NUMERIC: "REAL", Type.JSONB: "TEXT"}


class TableWriter:
    """Use this within one transaction."""

    def __init__(self, database: Database, connection: Connection, table: str) -> None:
        self._database, self._connection, self._table = database, connection, f'"{table}"'
        self._is_sqlite = connection.dialect.name == "sqlite"

    def create(self) -> None:
        self._run(f"CREATE TABLE {self._table} (_key text PRIMARY KEY, _url text, _type text)")

    def _widen_column(self, old: Column, new: Column) -> None:
        name = f'"{new.name}"'
        if not self._is_sqlite:
            self._alter(f"ALTER COLUMN {name} TYPE {new.type} USING {name}::{new.type}")
        # SQLite keeps a fraction in a column of integers, but there it would turn the text "007" into 7.
        elif new.type == Type.TEXT:
            as_text = (
                f"CASE {name} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
                if old.type == Type.BOOLEAN
                else name
            )
            # A column that an index has cannot be dropped, so the user's indexes are made again.
            indexes = self._connection.execute(_SELECT_INDEXES, {"table": self._table.strip('"')}).all()
            for index in indexes:
                self._run(f"DROP INDEX {self._connection.dialect.identifier_preparer.quote(index.name)}")
            self._alter("ADD COLUMN crawlery_widened TEXT")
            self._run(f"UPDATE {self._table} SET crawlery_widened = {as_text}")
            self._alter(f"DROP COLUMN {name}")
            self._alter(f"RENAME COLUMN crawlery_widened TO {name}")
            for index in indexes:
                self._run(index.sql)

    def change_columns(self, old: dict[str, Column], new: dict[str, Column]) -> None:
        for field, column in new.items():
            if field not in old:
                self._alter(f"ADD COLUMN {self._declared(column)}")
            elif column != old[field]:
                self._widen_column(old[field], column)

    def missing_keys(self, keys: Sequence[str]) -> list[str]:
        query = text(f"SELECT _key FROM {self._table} WHERE _key IN :keys").bindparams(
            bindparam("keys", keys, expanding=True)
        )
        present = set(self._connection.scalars(query))
        return [key for key in keys if key not in present]

    def delete(self, keys: Iterable[str]) -> None:
        self._stage(_OWN, ([key, None, None] for key in keys))
        self._run(f"DELETE FROM {self._table} WHERE _key IN (SELECT _key FROM {_STAGING.name})")
        self._run(f"DROP TABLE {_STAGING.name}")

    def upsert(self, fields: Iterable[Column], rows: Iterable[Sequence[object]]) -> None:
        """A row that has not changed is not written, so that the user's triggers see only real changes."""
        columns = [*_OWN, *fields]
        self._stage(columns, rows)
        key, *others = (f'"{column.name}"' for column in columns)
        old, new = (", ".join(f"{side}.{name}" for name in others) for side in ("old_row", "new_row"))
        names, differs = ", ".join([key, *others]), "IS NOT" if self._is_sqlite else "IS DISTINCT FROM"
        # With ON CONFLICT, every row would first count as inserted, and use up a value of any serial column.
        self._run(
            f"UPDATE {self._table} AS old_row SET ({', '.join(others)}) = ({new}) "
            f"FROM {_STAGING.name} AS new_row WHERE old_row._key = new_row._key AND ({old}) {differs} ({new})"
        )
        # A look-up for each row, because PostgreSQL has no statistics of the staged ones to plan a join with.
        is_missing = f"(SELECT 1 FROM {self._table} WHERE _key = new_row._key) IS NULL"
        self._run(
            f"INSERT INTO {self._table} ({names}) SELECT {names} FROM {_STAGING.name} AS new_row "
            f"WHERE {is_missing}"
        )
        self._run(f"DROP TABLE {_STAGING.name}")

    def _stage(self, columns: Sequence[Column], rows: Iterable[Sequence[object]]) -> None:
        self._run(f"CREATE TEMPORARY TABLE {_STAGING.name} ({', '.join(map(self._declared, columns))})")
        for batch in _batches([f'"{column.name}"' for column in columns], rows):
            self._database.insert_many(self._connection, _STAGING, batch)

    def _declared(self, column: Column) -> str:
        type = _SQLITE_TYPES.get(column.type, column.type) if self._is_sqlite else column.type
        return f'"{column.name}" {type}'

    def _alter(self, change: str) -> None:
        self._run(f"ALTER TABLE {self._table} {change}")

    def _run(self, statement: str) -> None:
        self._connection.exec_driver_sql(statement)


def _batches(names: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[list[dict[str, Any]]]:
    batch, size = [], 0
    for row in rows:
        batch.append(dict(zip(names, row, strict=True)))
        size += sum(len(value) for value in row if isinstance(value, str))
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
