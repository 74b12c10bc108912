"""What counts as a filled field, and the check behind `--require`."""

import json
from collections.abc import Collection, Sequence

from crawler.errors import PageError, suggestion
from crawler.model.item import is_empty, type_of
from crawler.reasons import Reason

# Integers are read as floats, since Python refuses to read an integer of thousands of digits.
_decode = json.JSONDecoder(parse_int=float).decode


def fields_of(item: str, *, has_files: bool = False) -> dict[str, bool]:
    """Whether each field of an item, which is given as JSON, is filled.

    A file that failed is null, so in an item with files a list of nothing but nulls is not filled either.
    """
    return {
        name: not (is_empty(value) or (has_files and _holds_only_nulls(value)))
        for name, value in _decode(item).items()
    }


def _holds_only_nulls(value: object) -> bool:
    return isinstance(value, list) and all(one is None for one in value)


def split_requirement(required: str) -> tuple[str | None, str]:
    """The type and the field in "Product.price". The type is None for "price", and for "*.og.title"."""
    type_name, dot, field = required.partition(".")
    if not (type_name and dot and field):
        return None, required
    return None if type_name == "*" else type_name, field


def _required_fields(required: Sequence[str], item_type: str, fields: Collection[str]) -> list[str]:
    names = []
    for one in required:
        type_name, field = split_requirement(one)
        # The item has a field with a dot in its name, so that is what was meant.
        if one in fields:
            names.append(one)
        elif type_name in (None, item_type):
            names.append(field)
    return names


def missing_field(items: Sequence[str], required: Sequence[str], parser: str) -> PageError | None:
    """The error for the first of a page's items that lacks a required field."""
    for number, item in enumerate(items, 1):
        fields = fields_of(item)
        for name in _required_fields(required, type_of(item, parser), fields):
            if not fields.get(name):
                which = "its item" if len(items) == 1 else f"item {number:,} of {len(items):,}"
                problem = f'an empty "{name}"' if name in fields else f'no "{name}"{suggestion(name, fields)}'
                return PageError(Reason.MISSING_FIELD, f"{which} has {problem}")
    return None
