"""What Crawlery notes in the user's database about each table that it has made there."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Column, Connection, Integer, LargeBinary, MetaData, Table, Text, inspect, select

from crawler.errors import Conflict
from crawler.export.table import columns
from crawler.model.capture import zstd
from crawler.store.database import stream_rows

_LINES_PER_PART = 10_000

_metadata = MetaData()
_tables = Table(
    "crawlery_output_tables",
    _metadata,
    Column("name", Text, primary_key=True),
    Column("crawl", Text, nullable=False),
    # By field, the name and the type of its column, as JSON.
    Column("fields", Text, nullable=False),
    # This is new after each export, so that another can tell that the manifest it has read is out of date.
    Column("version", Text, nullable=False),
)
# The lines of each table's manifest, in parts that are compressed with zstd.
_manifests = Table(
    "crawlery_output_manifests",
    _metadata,
    Column("name", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)


@dataclass(frozen=True)
class OwnTable:
    # The columns that Crawlery has made, by field, and the names of all that the table has.
    columns: dict[str, columns.Column]
    all_names: list[str]
    version: str


def find_own_table(connection: Connection, name: str, crawl: str) -> OwnTable | None:
    """None if there is no such table. Raises Conflict for one that this crawl has not made."""
    inspector = inspect(connection)
    if not inspector.has_table(name):
        return None
    names = [column["name"] for column in inspector.get_columns(name)]
    query = select(_tables).where(_tables.c.name == name)
    row = connection.execute(query).first() if inspector.has_table(_tables.name) else None
    if not (row and {*columns.OWN_COLUMNS} <= {*names}):
        raise Conflict(f'the table "{name}" is in the way, and no export made it; give another ?table=')
    if row.crawl != crawl:
        raise Conflict(
            f'the table "{name}" belongs to the crawl "{row.crawl}"; drop it, or give another ?table='
        )
    made = {field: columns.Column(*column) for field, column in json.loads(row.fields).items()}
    return OwnTable(
        {field: column for field, column in made.items() if column.name in names}, names, row.version
    )


def manifest_lines(connection: Connection, name: str) -> Iterator[str]:
    query = select(_manifests.c.data).where(_manifests.c.name == name).order_by(_manifests.c.part)
    for (data,) in stream_rows(connection, query):
        yield from zstd.decompress(data).decode().split("\n")


def note_table(
    connection: Connection, name: str, crawl: str, fields: dict[str, columns.Column], lines: Iterable[str]
) -> None:
    _metadata.create_all(connection)
    for table in (_tables, _manifests):
        connection.execute(table.delete().where(table.c.name == name))
    connection.execute(
        _tables.insert().values(
            name=name, crawl=crawl, version=os.urandom(8).hex(), fields=json.dumps(fields)
        )
    )
    remaining = iter(lines)
    for part, batch in enumerate(iter(lambda: list(islice(remaining, _LINES_PER_PART)), [])):
        data = zstd.compress("\n".join(batch).encode())
        connection.execute(_manifests.insert().values(name=name, part=part, data=data))
