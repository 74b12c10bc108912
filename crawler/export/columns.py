"""Infers the columns of a table from items, and converts values to cells, for every tabular format."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from crawler.export.source import Rows
from crawler.store.text import storable_json

_SURROGATE = re.compile("[\ud800-\udfff]")
# A value that is nested deeper than this, or an object with more keys, is kept as JSON text.
_MAX_DEPTH = 10
_MAX_KEYS = 200


class Number(str):
    """A JSON number as it was written, so that 19.90 keeps its digits."""

    __slots__ = ()


parse_item: Callable[[str], dict[str, Any]] = json.JSONDecoder(
    parse_int=Number, parse_float=Number, parse_constant=lambda _: None
).decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Kind(Enum):
    NULL = auto()
    BOOLEAN = auto()
    # An integer that a float holds exactly, so it can share a column with floats.
    INTEGER = auto()
    # A larger integer that still fits in 64 bits.
    LONG = auto()
    FLOAT = auto()
    TEXT = auto()
    # Plain values of several kinds, or numbers that neither an integer nor a float can hold.
    MIXED = auto()
    # Lists or objects that share no shape.
    JSON = auto()


@dataclass(frozen=True, slots=True)
class ListOf:
    element: "Shape"


# A shape is the type of a value or of a column. A dict is the shape of objects that all have the same keys.
Shape = Kind | ListOf | dict[str, "Shape"]


def infer_columns(rows: Rows) -> dict[str, Shape]:
    """Return every field, in order of first appearance, with the shape that fits all its values."""
    shapes: dict[str, Shape] = {}
    for row in rows():
        for name, value in parse_item(row).items():
            shapes[name] = _common_shape(shapes.get(name, Kind.NULL), shape_of(value))
    # A table needs a column, even when there is nothing to put in it.
    return shapes or {"item": Kind.NULL}


def shape_of(value: object, depth: int = 0) -> Shape:
    if isinstance(value, str):
        return _kind_of_number(value) if isinstance(value, Number) else Kind.TEXT
    if value is None:
        return Kind.NULL
    if isinstance(value, bool):
        return Kind.BOOLEAN
    if isinstance(value, list) and depth < _MAX_DEPTH:
        element: Shape = Kind.NULL
        for child in value:
            element = _common_shape(element, shape_of(child, depth + 1))
        return _list_of(element)
    if isinstance(value, dict) and depth < _MAX_DEPTH and 0 < len(value) <= _MAX_KEYS:
        return _object_of({key: shape_of(child, depth + 1) for key, child in value.items()})
    return Kind.JSON


def _kind_of_number(number: str) -> Kind:
    if number.lstrip("-").isdecimal():
        if len(number) > 20 or not -(2**63) <= int(number) < 2**63:
            return Kind.MIXED
        return Kind.INTEGER if abs(int(number)) <= 2**53 else Kind.LONG
    shortest = repr(float(number))
    return Kind.FLOAT if shortest == number or Decimal(shortest) == Decimal(number) else Kind.MIXED


def _common_shape(a: Shape, b: Shape) -> Shape:
    if a == b or b is Kind.NULL:
        return a
    if a is Kind.NULL:
        return b
    if isinstance(a, ListOf) and isinstance(b, ListOf):
        return _list_of(_common_shape(a.element, b.element))
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return _object_of({key: _common_shape(a[key], b[key]) for key in a})
    if not (isinstance(a, Kind) and isinstance(b, Kind)) or Kind.JSON in (a, b):
        return Kind.JSON
    for wider in (Kind.LONG, Kind.FLOAT):
        if {a, b} == {Kind.INTEGER, wider}:
            return wider
    return Kind.MIXED


def _list_of(element: Shape) -> Shape:
    return Kind.JSON if element in (Kind.MIXED, Kind.JSON) else ListOf(element)


def _object_of(shapes: dict[str, Shape]) -> Shape:
    irregular = any(shape in (Kind.MIXED, Kind.JSON) for shape in shapes.values())
    return Kind.JSON if irregular or not all(key and key.isprintable() for key in shapes) else shapes


def as_json(value: object) -> str:
    return storable_json(_as_json(value))


def _as_json(value: object) -> str:
    # The json module cannot write a number with its original digits. A comprehension would add a second
    # stack frame for each level of nesting, so loops are used, to reach the depth that the module can read.
    parts = []
    if isinstance(value, list):
        for child in value:
            parts.append(_as_json(child))
        return f"[{', '.join(parts)}]"
    if isinstance(value, dict):
        for key, child in value.items():
            parts.append(f"{_encode(key)}: {_as_json(child)}")
        return f"{{{', '.join(parts)}}}"
    return str(value) if isinstance(value, Number) else _encode(value)


def as_text(value: object) -> str:
    """Return text with U+FFFD for lone surrogates, which UTF-8 cannot carry, and other values as JSON."""
    if not isinstance(value, str):
        return as_json(value)
    return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)


def distinct_names(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """Add _2, _3 and so on to each name that has the same `key` as an earlier one."""
    wanted = list(names)
    reserved = set(map(key, wanted))
    given: dict[str, str] = {}
    for name in wanted:
        candidate, number = name, 1
        while key(candidate) in given or (number > 1 and key(candidate) in reserved):
            number += 1
            candidate = f"{name}_{number}"
        given[key(candidate)] = candidate
    return list(given.values())
