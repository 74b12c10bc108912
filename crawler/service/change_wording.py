"""A change in a few words, for a line of `changes` or of a digest."""

import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from crawler.store.changes import Change
from crawler.wording import one_line, truncate

_MAX_VALUE_LENGTH = 60


def key_text(change: Change, keys: Sequence[str]) -> str:
    item = change.new or change.old or {}
    return ", ".join(
        f"{one_line(name)}={truncate(_field_text(item, name), _MAX_VALUE_LENGTH)}" for name in keys
    )


def fields_text(change: Change) -> str:
    old, new = change.old or {}, change.new or {}
    return "; ".join(
        f"{one_line(name)}: {_difference(_field_text(old, name), _field_text(new, name))}"
        for name in change.fields
    )


def _field_text(item: dict[str, Any], name: str) -> str:
    return json.dumps(item[name], ensure_ascii=False) if name in item else "(none)"


def _difference(old: str, new: str) -> str:
    """Long values are shown from just before their first difference, so that truncation cannot hide it."""
    prefix_length = sum(takewhile(bool, map(str.__eq__, old, new)))
    if max(len(old), len(new)) > _MAX_VALUE_LENGTH and prefix_length > _MAX_VALUE_LENGTH // 2:
        old, new = ("..." + text[prefix_length - _MAX_VALUE_LENGTH // 3 :] for text in (old, new))
    return f"{truncate(old, _MAX_VALUE_LENGTH)} -> {truncate(new, _MAX_VALUE_LENGTH)}"
