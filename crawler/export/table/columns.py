"""Which column each field of the items gets, its type, and how a value is written to it."""

import re
from collections.abc import Collection
from enum import StrEnum, auto
from typing import NamedTuple

from crawler.errors import CrawleryError
from crawler.export.columns import Kind, Number, Shape, as_json, as_text, parse_item
from crawler.store.text import storable

# Every table has these, before the columns of the fields.
OWN_COLUMNS = ("_key", "_url", "_type")

# PostgreSQL allows 1,600 columns, and users need room for their own.
_MAX_FIELDS = 1000
# PostgreSQL allows 63 bytes, and a number may be added.
_MAX_NAME_BYTES = 55
_RESERVED_NAMES = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", "rowid", "_rowid_")


class Type(StrEnum):
    """These are PostgreSQL's names. They are stored, so none may ever change."""

    BOOLEAN = auto()
    BIGINT = auto()
    NUMERIC = auto()
    TEXT = auto()
    JSONB = auto()


_TYPES_BY_KIND = {
    Kind.BOOLEAN: Type.BOOLEAN,
    Kind.INTEGER: Type.BIGINT,
    Kind.LONG: Type.BIGINT,
    Kind.FLOAT: Type.NUMERIC,
    Kind.TEXT: Type.TEXT,
    Kind.MIXED: Type.TEXT,
}


class Column(NamedTuple):
    name: str
    type: str


def columns_for(
    shapes: dict[str, Shape], known: dict[str, Column], taken: Collection[str]
) -> dict[str, Column]:
    """By field, the columns that the table needs. `taken` are all that it has, the user's included.

    A known column keeps its name, and gets a wider type only if it must. A field that has only ever been null
    gets no column yet, since its type is not known.
    """
    columns, names = dict(known), {name.lower() for name in (*taken, *OWN_COLUMNS, *_RESERVED_NAMES)}
    for field, shape in shapes.items():
        if shape is Kind.NULL:
            continue
        type = _TYPES_BY_KIND.get(shape, Type.JSONB) if isinstance(shape, Kind) else Type.JSONB
        if column := known.get(field):
            # SQLite would round an integer this large in a column of fractions.
            type = Type.TEXT if shape is Kind.LONG and column.type == Type.NUMERIC else type
            columns[field] = Column(column.name, _type_for_both(column.type, type))
        else:
            columns[field] = Column(_new_name(field, names), type)
            names.add(columns[field].name)
        if len(columns) > _MAX_FIELDS:
            raise CrawleryError(
                f"the items have over {_MAX_FIELDS:,} different fields, which is too many for a table; "
                "put the fields whose names vary into one object"
            )
    return columns


def _type_for_both(old: str, new: str) -> str:
    if old in (new, Type.JSONB):
        return old
    return Type.NUMERIC if {old, new} == {Type.BIGINT, Type.NUMERIC} else Type.TEXT


def _new_name(field: str, taken: Collection[str]) -> str:
    """A field's name may come from a page, so only its letters and digits are used."""
    stem = re.sub(r"\W+", "_", field.lower()).encode()[:_MAX_NAME_BYTES].decode(errors="ignore") or "field"
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}_{number}"
    return name


def cells(item: str, columns: dict[str, Column]) -> list[object]:
    values = parse_item(item)
    return [_cell(values.get(field), column.type) for field, column in columns.items()]


def _cell(value: object, type: str) -> object:
    """Numbers are given as text, which both databases read into a numeric column with all their digits."""
    if value is None or type == Type.BOOLEAN:
        return value
    return as_json(_storable_value(value)) if type == Type.JSONB else storable(as_text(value))


def _storable_value(value: object) -> object:
    """jsonb refuses NUL and lone surrogates, even when they are escaped."""
    if isinstance(value, list):
        return list(map(_storable_value, value))
    if isinstance(value, dict):
        return dict(zip(map(storable, value), map(_storable_value, value.values()), strict=True))
    return storable(value) if isinstance(value, str) and not isinstance(value, Number) else value
