"""Parquet, with a typed column for each field. pyarrow is an optional extra, so it is imported on use."""

from collections.abc import Iterator
from typing import IO, Any

from crawler.errors import require_extra
from crawler.export.columns import (
    Kind,
    ListOf,
    Shape,
    as_json,
    as_text,
    distinct_names,
    infer_columns,
    parse_item,
)
from crawler.export.source import Rows, Source
from crawler.store.text import storable

# A row group is built in memory, so it is limited to about this many characters of JSON.
ROW_GROUP_SIZE = 8_000_000

# Every other kind is text. That includes a column of nulls, because not every reader knows the null type.
_TYPE_NAMES = {Kind.BOOLEAN: "bool", Kind.INTEGER: "int64", Kind.LONG: "int64", Kind.FLOAT: "float64"}


def check_installed() -> None:
    require_extra("parquet", "pyarrow", "A Parquet export")


def write(output: IO[bytes], source: Source) -> None:
    import pyarrow.parquet

    shapes = infer_columns(source.rows)
    names = distinct_names(map(storable, shapes))
    schema = pyarrow.schema(zip(names, map(_type, shapes.values()), strict=True))
    with pyarrow.parquet.ParquetWriter(output, schema, compression="zstd") as writer:
        for group in _row_groups(source.rows, len(shapes)):
            columns = [
                pyarrow.array([_value(item.get(name), shape) for item in group], type)
                for (name, shape), type in zip(shapes.items(), schema.types, strict=True)
            ]
            writer.write_table(pyarrow.Table.from_arrays(columns, schema=schema))
            # Otherwise this group would stay in memory while the next is built.
            group.clear()


def _row_groups(rows: Rows, column_count: int) -> Iterator[list[dict[str, Any]]]:
    group, size = [], 0
    for row in rows():
        group.append(parse_item(row))
        # A cell takes memory even when it is empty.
        size += len(row) + 16 * column_count + 50
        if size >= ROW_GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _type(shape: Shape) -> Any:
    import pyarrow

    if isinstance(shape, ListOf):
        return pyarrow.list_(_type(shape.element))
    if isinstance(shape, dict):
        return pyarrow.struct({key: _type(child) for key, child in shape.items()})
    return pyarrow.json_() if shape is Kind.JSON else pyarrow.type_for_alias(_TYPE_NAMES.get(shape, "string"))


def _value(value: Any, shape: Shape) -> object:
    if value is None or shape is Kind.BOOLEAN:
        return value
    if isinstance(shape, ListOf):
        return [_value(child, shape.element) for child in value]
    if isinstance(shape, dict):
        return {key: _value(value[key], child) for key, child in shape.items()}
    if shape in (Kind.INTEGER, Kind.LONG):
        return int(value)
    if shape is Kind.FLOAT:
        return float(value)
    return as_json(value) if shape is Kind.JSON else as_text(value)
