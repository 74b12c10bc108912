"""A cursor is a few values as one opaque word."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import Any

from crawler.errors import UsageError


def encode(*values: str | int) -> str:
    return urlsafe_b64encode(json.dumps(values, separators=(",", ":")).encode()).decode().rstrip("=")


def decode(cursor: str, *kinds: type) -> list[Any]:
    with suppress(ValueError, RecursionError):
        values = json.loads(urlsafe_b64decode(cursor + "=" * (-len(cursor) % 4)))
        is_as_expected = isinstance(values, list) and tuple(map(type, values)) == kinds
        if is_as_expected and all(isinstance(one, str) or 0 <= one < 2**62 for one in values):
            return list(values)
    raise UsageError("the cursor is not one that this call has given; leave it out to begin again")
