"""Keeping a reply short, since all of it goes into an agent's context."""

import json
from collections.abc import Iterable
from typing import Any

from crawler.wording import truncate

# With its first lines, notes and cursor, a reply stays under 20,000 characters.
MAX_LENGTH = 17_000
_MAX_VALUE_LENGTH = 1500


def bounded(lines: Iterable[str]) -> list[str]:
    """As many as fit, and at least one."""
    kept: list[str] = []
    room = MAX_LENGTH
    for line in lines:
        if (room := room - len(line) - 1) < 0 and kept:
            break
        kept.append(truncate(line, MAX_LENGTH))
    return kept


def shortened(item: dict[str, Any]) -> str:
    return json.dumps({name: _shortened(value) for name, value in item.items()}, ensure_ascii=False)


def _shortened(value: object) -> object:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return (
        value
        if len(text) <= _MAX_VALUE_LENGTH
        else f"{text[:_MAX_VALUE_LENGTH]}... (cut from {len(text):,} characters)"
    )


def with_cursor(lines: list[str], cursor: str | None) -> str:
    return "\n".join([*lines, f'\nThere is more. Call again with cursor="{cursor}".'] if cursor else lines)
