"""What Crawlery notes in the user's database about each table that it has made there."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Column, Connection, Integer, LargeBinary, MetaData, Table, Text, inspect, select

from crawler.errors import Conflict
from crawler.export.table import columns
from crawler.store.database import stream_rows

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
# The keys of the rows that `live=true` has added since the last export, with spaces between them.
_live_rows = Table(
    "crawlery_output_live_rows",
    _metadata,
    Column("name", Text, nullable=False),
    Column("keys", Text, nullable=False),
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


def manifest_parts(connection: Connection, name: str) -> Iterator[bytes]:
    query = select(_manifests.c.data).where(_manifests.c.name == name).order_by(_manifests.c.part)
    return (data for (data,) in stream_rows(connection, query))


def make_own_tables(connection: Connection) -> None:
    _metadata.create_all(connection)


def note_table(connection: Connection, name: str, crawl: str, fields: dict[str, columns.Column]) -> None:
    connection.execute(_tables.delete().where(_tables.c.name == name))
    row = {"name": name, "crawl": crawl, "version": os.urandom(8).hex(), "fields": json.dumps(fields)}
    connection.execute(_tables.insert().values(row))


def note_manifest(connection: Connection, name: str, parts: Iterable[bytes]) -> None:
    """The manifest covers every row, so none counts as written live from now on."""
    for table in (_manifests, _live_rows):
        connection.execute(table.delete().where(table.c.name == name))
    for part, data in enumerate(parts):
        connection.execute(_manifests.insert().values(name=name, part=part, data=data))


def note_live_rows(connection: Connection, name: str, keys: Sequence[str]) -> None:
    if keys:
        connection.execute(_live_rows.insert().values(name=name, keys=" ".join(keys)))


def live_keys(connection: Connection, name: str) -> Iterator[str]:
    rows = stream_rows(connection, select(_live_rows.c["keys"]).where(_live_rows.c.name == name))
    return (key for (keys,) in rows for key in keys.split())
