"""What counts as a filled field, and the check behind `--require`."""

import json
from collections.abc import Sequence

from crawler.errors import PageError, suggestion
from crawler.model.item import is_empty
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


def missing_field(items: Sequence[str], required: Sequence[str]) -> PageError | None:
    """The error for the first of a page's items that lacks a required field."""
    for number, item in enumerate(items, 1):
        fields = fields_of(item)
        for name in required:
            if not fields.get(name):
                which = "its item" if len(items) == 1 else f"item {number:,} of {len(items):,}"
                problem = f'an empty "{name}"' if name in fields else f'no "{name}"{suggestion(name, fields)}'
                return PageError(Reason.MISSING_FIELD, f"{which} has {problem}")
    return None
