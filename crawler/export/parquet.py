"""Parquet, with a typed column for each field. Imported only when asked for, since pyarrow is an extra."""

from collections.abc import Iterator
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from crawler.export.columns import (
    Kind,
    ListOf,
    Rows,
    Shape,
    as_json,
    as_text,
    distinct_names,
    parse_item,
    survey,
)
from crawler.store.text import storable

# A row group is built in memory, so it is cut at about this many characters of JSON.
GROUP_SIZE = 8_000_000

_TYPES = {
    # A column of nothing but nulls is text, since not every reader knows the null type.
    Kind.NULL: pyarrow.string(),
    Kind.BOOLEAN: pyarrow.bool_(),
    Kind.INTEGER: pyarrow.int64(),
    Kind.LONG: pyarrow.int64(),
    Kind.FLOAT: pyarrow.float64(),
    Kind.TEXT: pyarrow.string(),
    Kind.MIXED: pyarrow.string(),
    Kind.JSON: pyarrow.json_(),
}


def write_parquet(output: IO[bytes], rows: Rows) -> int:
    shapes = survey(rows)
    names = distinct_names(map(storable, shapes))
    schema = pyarrow.schema(zip(names, map(_type, shapes.values()), strict=True))
    count = 0
    with pyarrow.parquet.ParquetWriter(output, schema, compression="zstd") as writer:
        for group in _groups(rows, len(shapes)):
            columns = [
                pyarrow.array([_value(item.get(name), shape) for item in group], type)
                for (name, shape), type in zip(shapes.items(), schema.types, strict=True)
            ]
            writer.write_table(pyarrow.Table.from_arrays(columns, schema=schema))
            count += len(group)
            group.clear()
    return count


def _groups(rows: Rows, width: int) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows():
        group.append(parse_item(row))
        # A cell takes room even when it is empty.
        size += len(row) + 16 * width + 50
        if size >= GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _type(shape: Shape) -> Any:
    if isinstance(shape, ListOf):
        return pyarrow.list_(_type(shape.element))
    if isinstance(shape, dict):
        return pyarrow.struct({key: _type(one) for key, one in shape.items()})
    return _TYPES[shape]


def _value(value: Any, shape: Shape) -> object:
    if value is None or shape is Kind.BOOLEAN:
        return value
    if isinstance(shape, ListOf):
        return [_value(one, shape.element) for one in value]
    if isinstance(shape, dict):
        return {key: _value(value[key], one) for key, one in shape.items()}
    if shape in (Kind.INTEGER, Kind.LONG):
        return int(value)
    if shape is Kind.FLOAT:
        return float(value)
    return as_json(value) if shape is Kind.JSON else as_text(value)
