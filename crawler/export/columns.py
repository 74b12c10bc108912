"""Turns items into the columns of a table, for CSV, SQLite and Parquet."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from crawler.store.text import storable_json

Rows = Callable[[], Iterator[str]]

_SURROGATE = re.compile("[\ud800-\udfff]")
_DEEPEST = 10
_WIDEST = 200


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
    # An integer that a float holds exactly, and one that needs all of 64 bits.
    INTEGER = auto()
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


# A dict is the shape of objects that all have the same keys.
Shape = Kind | ListOf | dict[str, "Shape"]


def survey(rows: Rows) -> dict[str, Shape]:
    """Every field, in the order first met, with the shape that fits all its values."""
    shapes: dict[str, Shape] = {}
    for row in rows():
        for name, value in parse_item(row).items():
            shapes[name] = _merged(shapes.get(name, Kind.NULL), shape_of(value))
    # A table needs a column, even when there is nothing to put in it.
    return shapes or {"item": Kind.NULL}


def shape_of(value: object, depth: int = 0) -> Shape:
    if isinstance(value, str):
        return _kind_of_number(value) if isinstance(value, Number) else Kind.TEXT
    if value is None:
        return Kind.NULL
    if isinstance(value, bool):
        return Kind.BOOLEAN
    if isinstance(value, list) and depth < _DEEPEST:
        element: Shape = Kind.NULL
        for one in value:
            element = _merged(element, shape_of(one, depth + 1))
        return _list_of(element)
    if isinstance(value, dict) and depth < _DEEPEST and 0 < len(value) <= _WIDEST:
        return _object_of({key: shape_of(one, depth + 1) for key, one in value.items()})
    return Kind.JSON


def _kind_of_number(number: str) -> Kind:
    if number.lstrip("-").isdecimal():
        if len(number) > 20 or not -(2**63) <= int(number) < 2**63:
            return Kind.MIXED
        return Kind.INTEGER if abs(int(number)) <= 2**53 else Kind.LONG
    shortest = repr(float(number))
    return Kind.FLOAT if shortest == number or Decimal(shortest) == Decimal(number) else Kind.MIXED


def _merged(a: Shape, b: Shape) -> Shape:
    if a == b or b is Kind.NULL:
        return a
    if a is Kind.NULL:
        return b
    if isinstance(a, ListOf) and isinstance(b, ListOf):
        return _list_of(_merged(a.element, b.element))
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return _object_of({key: _merged(a[key], b[key]) for key in a})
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
    # The json module cannot write a number with given digits. Plain loops take one frame of the stack
    # for each level, so this goes as deep as that module does.
    parts = []
    if isinstance(value, list):
        for one in value:
            parts.append(_as_json(one))
        return f"[{', '.join(parts)}]"
    if isinstance(value, dict):
        for key, one in value.items():
            parts.append(f"{_encode(key)}: {_as_json(one)}")
        return f"{{{', '.join(parts)}}}"
    return str(value) if isinstance(value, Number) else _encode(value)


def as_text(value: object) -> str:
    """Text as it is, but for lone surrogates, which UTF-8 cannot carry. Anything else as JSON."""
    if not isinstance(value, str):
        return as_json(value)
    return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)


def distinct_names(names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """The names, with _2, _3 and so on after those that `key` cannot tell from an earlier one."""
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
