"""A cache of the links that a process has already offered, so that most never reach the frontier again."""

import secrets
import sys
from array import array
from collections.abc import Callable, Iterable
from functools import cache

from crawler.model.request import hash64

# This makes 16 MB, for all the crawls of a process together. Evictions begin at about a million links.
_SLOTS = 2**21

# Python's own hash is by far the quickest, but where it has only 32 bits, different links would collide.
_hash: Callable[[str], int] = hash if sys.hash_info.width >= 64 else lambda key: hash64(key.encode())


@cache
def _table() -> "array[int]":
    return array("q", [0]) * _SLOTS


class KnownLinks:
    """A two-way set-associative cache of 64-bit hashes. A link that is evicted is simply offered again.

    The hash of an out-of-scope link is combined with the scope's size, so it stops matching if that grows.
    """

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        # With a new salt, no stored hash matches. The salt also keeps crawls apart in the shared table.
        self._salt = secrets.randbits(63)

    def unknown(self, keys: Iterable[str], scope_size: int) -> list[str]:
        """The keys that are not cached, including out-of-scope links cached before the scope grew."""
        table, salt, mask, unknown = _table(), self._salt, _SLOTS - 1, []
        for key in keys:
            hashed = _hash(key) ^ salt
            slot = hashed >> 32 & mask
            if table[slot] != hashed:
                matches = (hashed, hashed ^ (scope_size + 1))
                if table[slot] not in matches and table[slot ^ 1] not in matches:
                    unknown.append(key)
        return unknown

    def remember(self, key: str, outside_scope_of: int | None = None) -> None:
        """Cache a link until it is evicted, or only for as long as the scope has the given size."""
        table, hashed = _table(), _hash(key) ^ self._salt
        slot = hashed >> 32 & (_SLOTS - 1)
        # Another link in this slot moves to the neighbouring one.
        if table[slot] >> 32 != hashed >> 32:
            table[slot ^ 1] = table[slot] or table[slot ^ 1]
        table[slot] = hashed if outside_scope_of is None else hashed ^ (outside_scope_of + 1)
