"""Redis's side of spilling: the ends of queues leave in blocks for the result store, and come back in time.

One script takes entries out of their queues and puts them in a block, which Redis keeps until the store has
it. A block never changes, has a random id, and stays in the store after it has been read. So each step may be
repeated, and whatever state Redis returns to after a crash names only blocks that still exist.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, SMALLEST_QUEUE_MEMORY, Key
from crawler.frontier.redis.outbox import pack
from crawler.frontier.redis.status import read_memory
from crawler.model.record import Commit, Record
from crawler.options import MB

# The default for --queue-memory-mb is this share of Redis's maxmemory, or this size if it has none.
_SHARE_OF_MAXMEMORY, _WITHOUT_MAXMEMORY = 0.25, 512 * MB
# Queues also give way when Redis as a whole is this full, since the seen set cannot.
_NEARLY_FULL = 0.85
_BLOCK_BYTES = 500_000
# The entries that a host keeps ready. The most is a few seconds' work for a host without a rate limit.
_SMALLEST_HEAD, _LARGEST_HEAD = 8, 4000
# If not every host can have the smallest head, only this many have one: those whose turn is nearest.
_NEAREST_HOSTS = 1000
# A run from Redis format 1 has not counted its entries' bytes, so none is taken to be smaller than this.
_SMALLEST_ENTRY_BYTES = 30


class Slice(NamedTuple):
    """Consecutive entries of a block. In a queue, it stands for them."""

    block: str
    start: int
    size: int

    @classmethod
    def parse(cls, text: str) -> "Slice":
        block, start, size = text.split()
        return cls(block, int(start), int(size))

    def __str__(self) -> str:
        return f"{self.block} {self.start} {self.size}"


class PlacedSlice(NamedTuple):
    host: str
    rank: str
    slice: Slice


@dataclass(frozen=True)
class QueueMemory:
    """How much of Redis a run's queues take, in bytes, and how much they may."""

    used: int
    limit: int
    entry_bytes: int
    hosts: int

    @property
    def block_size(self) -> int:
        return max(1, min(BATCH, _BLOCK_BYTES // self.entry_bytes))

    @property
    def head_size(self) -> int:
        """The heads share half of the limit, which leaves the other half for new entries."""
        return max(_SMALLEST_HEAD, min(_LARGEST_HEAD, self._entries_per_host))

    @property
    def nearest_hosts(self) -> int | None:
        if self._entries_per_host >= _SMALLEST_HEAD:
            return None
        return max(1, min(_NEAREST_HOSTS, self.limit // 2 // self.entry_bytes // _SMALLEST_HEAD))

    @property
    def _entries_per_host(self) -> int:
        return self.limit // 2 // self.entry_bytes // max(1, self.hosts)


def queue_memory(redis: RedisConnection, run_id: str) -> QueueMemory:
    fields = ("queue_memory", "queue_bytes", "queued", "spilled", "spilled_entry_bytes")
    values, hosts = redis.commands(
        ("HMGET", redis.key(Key.RUN, run=run_id), *fields), ("ZCARD", redis.key(Key.READY, run=run_id))
    )
    limit, used, queued, spilled, spilled_entry_bytes = (int(value or 0) for value in values)
    used = max(used, (queued - spilled) * _SMALLEST_ENTRY_BYTES)
    all_used, maxmemory = read_memory(redis)
    limit = limit or int(maxmemory * _SHARE_OF_MAXMEMORY) or _WITHOUT_MAXMEMORY
    if maxmemory:
        limit = min(limit, max(SMALLEST_QUEUE_MEMORY, used + int(maxmemory * _NEARLY_FULL) - all_used))
    entry_bytes = max(used // max(1, queued - spilled), spilled_entry_bytes, _SMALLEST_ENTRY_BYTES)
    return QueueMemory(used, limit, entry_bytes, hosts)


def hosts_with_long_queues(redis: RedisConnection, run_id: str, cursor: int) -> tuple[int, list[str]]:
    """A batch of them, and the cursor for the next one, which is 0 after the last."""
    cursor, hosts = redis.command("SSCAN", redis.key(Key.LONG_QUEUES, run=run_id), cursor, "COUNT", 100)
    return cursor, [host.decode() for host in hosts]


def spill(
    redis: RedisConnection,
    run_id: str,
    hosts: Sequence[str],
    memory: QueueMemory,
    *,
    is_shedding: bool = False,
) -> Iterator[int]:
    """Move all but the heads of these hosts' queues into blocks, and yield how many entries each took.

    With `is_shedding`, nothing stays, and no queue is refilled until `shed` allows it or LEASE_SECONDS pass.
    """
    skipped_ranks = 0
    while hosts:
        reply = redis.script(
            "spill",
            run=run_id,
            hosts=hosts,
            skipped_ranks=skipped_ranks,
            block_size=memory.block_size,
            head_size=0 if is_shedding else memory.head_size,
            nearest=memory.nearest_hosts,
            is_shedding=is_shedding,
        )
        hosts, skipped_ranks = hosts[reply["hosts_done"] :], reply["skipped_ranks"]
        yield reply["moved"]


def unstored_block_ids(redis: RedisConnection, run_id: str) -> list[str]:
    return [id.decode() for id in redis.command("HKEYS", redis.key(Key.UNSTORED_BLOCKS, run=run_id))]


def unstored_blocks(redis: RedisConnection, run_id: str, ids: Sequence[str]) -> dict[str, bytes]:
    """Those of the blocks that Redis still holds. Each has one entry to a line."""
    texts = redis.command("HMGET", redis.key(Key.UNSTORED_BLOCKS, run=run_id), *ids)
    return {id: text for id, text in zip(ids, texts, strict=True) if text}


def forget_blocks(redis: RedisConnection, run_id: str, ids: Sequence[str]) -> None:
    """Call this once the result store has them."""
    redis.command("HDEL", redis.key(Key.UNSTORED_BLOCKS, run=run_id), *ids)


class Refill(NamedTuple):
    """The first `size` entries of a queue's first slice are to join its head."""

    place: PlacedSlice
    size: int

    @property
    def wanted(self) -> Slice:
        return self.place.slice._replace(size=self.size)


def plan_refills(redis: RedisConnection, run_id: str, memory: QueueMemory) -> tuple[list[Refill], bool]:
    """A batch of refills, and whether another may be needed after it."""
    reply = redis.script("plan_refills", run=run_id, head_size=memory.head_size, most=memory.block_size)
    refills = [
        Refill(PlacedSlice(host, rank, Slice.parse(text)), size)
        for host, rank, text, size in reply["refills"]
    ]
    return refills, reply["has_more"]


def refill(
    redis: RedisConnection, run_id: str, refills: Sequence[Refill], entries: Sequence[Sequence[bytes]]
) -> None:
    """`entries` holds the wanted ones of each refill."""
    planned = [(host, rank, str(slice), size) for (host, rank, slice), size in refills]
    redis.script("refill", *map(b"\n".join, entries), run=run_id, refills=planned)


class SliceChange(NamedTuple):
    """Some of a slice's requests end with these records. `kept` holds the others, if there are any."""

    place: PlacedSlice
    kept: Slice | None
    records: list[Record]


def shed(
    redis: RedisConnection, run_id: str, slice_changes: Sequence[SliceChange], *, is_last: bool = False
) -> tuple[int, bool]:
    """Returns how many requests ended, and whether every slice was still in its queue."""
    changes = [
        (host, rank, str(slice), str(kept or ""), [record.reason for record in records])
        for (host, rank, slice), kept, records in slice_changes
    ]
    payloads = [pack(Commit(0, record))[0] for one in slice_changes for record in one.records]
    reply = redis.script("shed", *payloads, run=run_id, changes=changes, is_last=is_last)
    return reply["skipped"], not reply["missed"]
