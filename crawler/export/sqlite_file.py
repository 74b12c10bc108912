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
    Rows,
    Shape,
    as_json,
    as_text,
    distinct_names,
    parse_item,
    shape_of,
    survey,
)
from crawler.store.text import storable

# SQLite allows 2,000 columns. Further fields share the last one, as a JSON object.
MOST_COLUMNS = 1999
_OVERFLOW = "other_fields"

# A column with no type keeps each value as it was given.
_TYPES = {
    Kind.BOOLEAN: "BOOLEAN",
    Kind.INTEGER: "INTEGER",
    Kind.LONG: "INTEGER",
    Kind.FLOAT: "REAL",
    Kind.MIXED: "",
}
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def write_sqlite(output: IO[bytes], rows: Rows, scratch: Path | None) -> int:
    """SQLite can only open a file by name, so the database is built in `scratch` and then copied."""
    shapes = survey(rows)
    path = atomic.partial_name(scratch or Path(tempfile.gettempdir()))
    try:
        with path.open("x+b") as built, closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("PRAGMA synchronous = OFF")
            # With no journal SQLite needs the name no more, and a killed export leaves nothing.
            path.unlink(missing_ok=True)
            count = _fill(database, shapes, rows)
            shutil.copyfileobj(built, output)
    except sqlite3.Error as error:
        raise OSError(errno.EIO, str(error)) from None
    finally:
        path.unlink(missing_ok=True)
    return count


def _fill(database: sqlite3.Connection, shapes: dict[str, Shape], rows: Rows) -> int:
    own = dict(list(shapes.items())[:MOST_COLUMNS])
    overflows = len(shapes) > len(own)
    columns = [(storable(name), _type(shape)) for name, shape in own.items()]
    if overflows:
        columns.append((_OVERFLOW, "TEXT"))
    # SQL cannot tell "Name" from "name".
    names = distinct_names((name for name, _ in columns), key=lambda name: name.translate(_ASCII_LOWER))
    declared = (f"{_quoted(name)} {type}" for name, (_, type) in zip(names, columns, strict=True))

    def values() -> Iterator[list[object]]:
        for item in map(parse_item, rows()):
            row = [_value(item.pop(name, None), shape) for name, shape in own.items()]
            yield [*row, as_json(item) if item else None] if overflows else row

    database.execute("BEGIN")
    database.execute(f"CREATE TABLE items ({', '.join(declared)})")
    count = database.executemany(
        f"INSERT INTO items VALUES ({','.join('?' * len(names))})", values()
    ).rowcount
    database.execute("COMMIT")
    return count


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
    """Refuse a database that is more than an earlier export, such as the result store itself."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=2)) as database:
            query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            others = [name for (name,) in database.execute(query) if name != "items"]
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise OSError(errno.EBUSY, "another program is writing to it") from None
        return
    if others:
        raise OSError(
            errno.EEXIST, f"an export replaces the whole file, and it holds the table {others[0]!r}"
        )


def retire(path: Path) -> None:
    """Remove the logs of the file about to be replaced, or SQLite would play them into the new one."""
    for suffix in ("-wal", "-shm", "-journal"):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
