"""A cache of the links that a process has already offered, so that most never reach the frontier again."""

import secrets
import sys
from array import array
from collections.abc import Callable, Iterable

from crawler.model.request import hash64

# The table grows to 16 MB, for all the crawls of a process together. It then holds about a million links.
_FIRST_SLOTS, _MOST_SLOTS = 2**15, 2**21
# It grows this many times larger, once it has fewer slots than this for each link.
_GROWTH = 8

# Python's own hash is by far the quickest, but where it has only 32 bits, different links would collide.
_hash: Callable[[str], int] = hash if sys.hash_info.width >= 64 else lambda key: hash64(key.encode())


class _Table:
    """Threads share it without a lock. At worst one of them then loses a link, which is offered again."""

    def __init__(self) -> None:
        self.slots = array("q", [0]) * _FIRST_SLOTS
        self._added = 0

    def add(self, value: int) -> None:
        self._added += 1
        if len(self.slots) < min(self._added * _GROWTH, _MOST_SLOTS):
            larger = array("q", [0]) * (len(self.slots) * _GROWTH)
            for known in filter(None, self.slots):
                _put(larger, known)
            self.slots = larger
        _put(self.slots, value)


def _put(slots: "array[int]", value: int) -> None:
    slot = value >> 32 & (len(slots) - 1)
    # Another link in this slot moves to the neighbouring one.
    if slots[slot] >> 32 != value >> 32:
        slots[slot ^ 1] = slots[slot] or slots[slot ^ 1]
    slots[slot] = value


_table = _Table()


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
        table, salt, unknown = _table.slots, self._salt, []
        mask = len(table) - 1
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
        hashed = _hash(key) ^ self._salt
        _table.add(hashed if outside_scope_of is None else hashed ^ (outside_scope_of + 1))
