"""The links whose fate a process already knows, so that most are never sent to the frontier."""

import secrets
import sys
from array import array
from collections.abc import Callable, Iterable
from functools import cache

from crawler.model.request import hash64

# 16 MB, for all the crawls of a process together. It starts to forget at about a million links.
_SLOTS = 2**21

# Python's own hash is the quickest by far, but where it has 32 bits it would take one link for another.
_hash: Callable[[str], int] = hash if sys.hash_info.width >= 64 else lambda key: hash64(key.encode())


@cache
def _table() -> "array[int]":
    return array("q", [0]) * _SLOTS


class KnownLinks:
    """Each link is a 64-bit mark in one of two slots. One that is pushed out is merely offered again."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        # Under a new salt no old mark matches, and neither do those of other crawls.
        self._salt = secrets.randbits(63)

    def unknown(self, keys: Iterable[str], scope_size: int) -> list[str]:
        """Those that are not settled, nor known to be outside a scope of this size."""
        table, salt, outside, last, unknown = _table(), self._salt, scope_size + 1, _SLOTS - 1, []
        for key in keys:
            mark = _hash(key) ^ salt
            slot = mark >> 32 & last
            if table[slot] != mark:
                marks = (mark, mark ^ outside)
                if table[slot] not in marks and table[slot ^ 1] not in marks:
                    unknown.append(key)
        return unknown

    def remember(self, key: str, outside_scope_of: int | None = None) -> None:
        """A link is settled for good, or else only for as long as the scope keeps its size."""
        table, mark = _table(), _hash(key) ^ self._salt
        slot = mark >> 32 & (_SLOTS - 1)
        if table[slot] >> 32 != mark >> 32:
            table[slot ^ 1] = table[slot] or table[slot ^ 1]
        table[slot] = mark if outside_scope_of is None else mark ^ (outside_scope_of + 1)
