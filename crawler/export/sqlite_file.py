"""A SQLite file with the table `items`, a column for each field."""

import errno
import shutil
import sqlite3
import string
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import IO

from crawler.export import atomic
from crawler.export.columns import (
    Kind,
    Number,
    Shape,
    as_json,
    as_text,
    distinct_names,
    infer_columns,
    parse_item,
    shape_of,
)
from crawler.export.source import Rows, Source
from crawler.store.text import storable

# SQLite allows 2,000 columns. Further fields share the last one, as a JSON object.
_MAX_COLUMNS = 1999
_OVERFLOW_COLUMN = "other_fields"

# A column with no type keeps each value as it was given.
_TYPES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "INTEGER",
    Kind.LONG: "INTEGER",
    Kind.FLOAT: "REAL",
    Kind.MIXED: "",
}
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def write(output: IO[bytes], source: Source) -> None:
    """SQLite can only open a file by name, so the database is built in a temporary file and then copied."""
    shapes = infer_columns(source.rows)
    path = atomic.temporary_path(source.temporary_folder or Path(tempfile.gettempdir()))
    try:
        with path.open("x+b") as file, closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("PRAGMA synchronous = OFF")
            # Without a journal SQLite no longer needs the name, and an unnamed file cannot be left behind.
            path.unlink(missing_ok=True)
            _write_table(database, shapes, source.rows)
            shutil.copyfileobj(file, output)
    except sqlite3.Error as error:
        raise OSError(errno.EIO, str(error)) from None
    finally:
        path.unlink(missing_ok=True)


def _write_table(database: sqlite3.Connection, shapes: dict[str, Shape], rows: Rows) -> None:
    with_own_column = dict(list(shapes.items())[:_MAX_COLUMNS])
    overflows = len(shapes) > len(with_own_column)
    columns = [(storable(name), _type(shape)) for name, shape in with_own_column.items()]
    if overflows:
        columns.append((_OVERFLOW_COLUMN, "TEXT"))
    # SQL cannot tell "Name" from "name".
    names = distinct_names((name for name, _ in columns), key=lambda name: name.translate(_ASCII_LOWER))
    declared = (f"{_quoted(name)} {type}" for name, (_, type) in zip(names, columns, strict=True))

    def values() -> Iterator[list[object]]:
        for item in map(parse_item, rows()):
            row = [_value(item.pop(name, None), shape) for name, shape in with_own_column.items()]
            yield [*row, as_json(item) if item else None] if overflows else row

    database.execute("BEGIN")
    database.execute(f"CREATE TABLE items ({', '.join(declared)})")
    database.executemany(f"INSERT INTO items VALUES ({','.join('?' * len(names))})", values())
    database.execute("COMMIT")


def _type(shape: Shape) -> str:
    return _TYPES.get(shape, "TEXT") if isinstance(shape, Kind) else "TEXT"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _value(value: object, shape: Shape) -> object:
    if value is None or shape is Kind.BOOLEAN:
        return value
    if shape is Kind.JSON:
        return as_json(value)
    if isinstance(value, Number) and (kind := shape_of(value)) is not Kind.MIXED:
        return float(value) if kind is Kind.FLOAT else int(value)
    return as_text(value)


def check_replaceable(path: Path) -> None:
    """Refuse a database that holds more than an earlier export, such as the result store itself."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=2)) as database:
            query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            other_tables = [name for (name,) in database.execute(query) if name != "items"]
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OSError(errno.EBUSY, "another program is writing to it") from None
        return
    if other_tables:
        raise OSError(
            errno.EEXIST, f"an export replaces the whole file, and it holds the table {other_tables[0]!r}"
        )


def remove_journals(path: Path) -> None:
    """Remove the journals of the file about to be replaced, or SQLite would apply them to the new one."""
    for suffix in ("-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
