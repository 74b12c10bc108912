"""What a worker was doing, in memory that it shares with its supervisor, who reads it after a crash."""

import mmap
import os
import struct
import tempfile

from crawler.frontier.redis.workers import Blame

# Each slot holds a lease's token, padded with zero bytes.
_SLOT_BYTES = 32
_SLOT = struct.Struct(f"{_SLOT_BYTES}s")
_EXECUTING, _OVERDUE, _FIRST_PARSING, _SLOTS = 0, 1, 2, 4096


def new_table_file() -> int:
    """The descriptor of a file for one table. Where the system allows it, the file needs no disk."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("crawlery-pages")
    else:
        descriptor, path = tempfile.mkstemp()
        os.unlink(path)
    os.write(descriptor, bytes(_SLOTS * _SLOT_BYTES))
    return descriptor


class PageTable:
    def __init__(self, descriptor: int | None = None) -> None:
        """Without a descriptor, the table is private to this process."""
        self._memory = mmap.mmap(-1 if descriptor is None else descriptor, _SLOTS * _SLOT_BYTES)
        self._free = list(range(_FIRST_PARSING, _SLOTS))

    def set_executing(self, token: str) -> None:
        self._write(_EXECUTING, token)

    def set_overdue(self, token: str) -> None:
        self._write(_OVERDUE, token)

    def add_parsing(self, token: str) -> int | None:
        """Returns the slot, or None if the table is full."""
        try:
            slot = self._free.pop()
        except IndexError:
            return None
        self._write(slot, token)
        return slot

    def remove_parsing(self, slot: int | None) -> None:
        if slot is not None:
            self._write(slot, "")
            self._free.append(slot)

    def blame(self, *, ended_by_own_code: bool) -> dict[str, Blame]:
        """The tokens to charge. A kill or a lack of memory may be the work of any page that is parsing."""
        tokens = [self._read(slot) for slot in range(_SLOTS)]
        if culprit := tokens[_OVERDUE] or (ended_by_own_code and tokens[_EXECUTING]):
            return {culprit: "culprit"}
        return dict.fromkeys(filter(None, tokens), "suspect")

    def close(self) -> None:
        self._memory.close()

    def _write(self, slot: int, token: str) -> None:
        _SLOT.pack_into(self._memory, slot * _SLOT_BYTES, token.encode())

    def _read(self, slot: int) -> str:
        start = slot * _SLOT_BYTES
        return self._memory[start : start + _SLOT_BYTES].rstrip(b"\0").decode(errors="replace")
