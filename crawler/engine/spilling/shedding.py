"""Ending queued requests as skipped, without a worker. This frees memory first, so a full Redis allows it.

Requests cannot be taken out of the middle of a Redis list that is in use. So a host's queues are spilled
whole, and each slice that has an unwanted request is replaced by one without it.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from crawler.engine.interpret import outcome_of
from crawler.engine.spilling.blocks import Blocks
from crawler.frontier.protocol import Claim
from crawler.frontier.redis import search, spilling
from crawler.frontier.redis.spilling import PlacedSlice, Slice, SliceChange
from crawler.model.download import Download, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Record
from crawler.reasons import Reason

# Why a request must end, or None to keep it.
SkipReason = Callable[[QueuedRequest], Reason | None]

_HOSTS_AT_ONCE = 100


def shed(blocks: Blocks, hosts: Iterable[str], skip_reason: SkipReason, drain: Callable[[], object]) -> int:
    """Returns how many requests ended. `drain` empties the outbox, where their records go."""

    def has_unwanted(host: str) -> bool:
        entries = search.queued_entries(blocks.redis, blocks.run_id, host, blocks.read)
        return any(skip_reason(QueuedRequest.decode(entry.decode())) for entry in entries)

    skipped, affected = 0, filter(has_unwanted, hosts)
    while some := list(islice(affected, _HOSTS_AT_ONCE)):
        is_done = False
        while not is_done:
            memory, is_done = spilling.queue_memory(blocks.redis, blocks.run_id), True
            for _ in spilling.spill(blocks.redis, blocks.run_id, some, memory, is_shedding=True):
                blocks.move_to_store()
            for places in _in_batches(blocks, some, memory.block_size):
                count, found_all = spilling.shed(
                    blocks.redis, blocks.run_id, _split_off_unwanted(blocks, places, skip_reason)
                )
                # If this process was held up for long, a slice may have been refilled meanwhile.
                skipped, is_done = skipped + count, is_done and found_all
                drain()
        spilling.shed(blocks.redis, blocks.run_id, [], is_last=True)
    return skipped


def _in_batches(blocks: Blocks, hosts: Sequence[str], most_entries: int) -> Iterator[list[PlacedSlice]]:
    batch: list[PlacedSlice] = []
    for place in [place for host in hosts for place in search.slices(blocks.redis, blocks.run_id, host)]:
        if batch and sum(one.slice.size for one in (*batch, place)) > most_entries:
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def _split_off_unwanted(
    blocks: Blocks, places: Sequence[PlacedSlice], skip_reason: SkipReason
) -> list[SliceChange]:
    """Make records of the unwanted requests, and store the others of their slices as a new block."""
    id, kept, slice_changes = os.urandom(8).hex(), list[bytes](), []
    for place, entries in zip(places, blocks.read([place.slice for place in places]), strict=True):
        requests = [QueuedRequest.decode(entry.decode()) for entry in entries]
        reasons = list(map(skip_reason, requests))
        if records := [_record(*pair) for pair in zip(requests, reasons, strict=True) if pair[1]]:
            others = [entry for entry, reason in zip(entries, reasons, strict=True) if not reason]
            slice_changes.append(
                SliceChange(place, Slice(id, len(kept), len(others)) if others else None, records)
            )
            kept += others
    if kept:
        blocks.write({id: b"\n".join(kept)})
    return slice_changes


def _record(queued: QueuedRequest, reason: Reason | None) -> Record:
    assert reason
    error = Skipped(reason)
    claim = Claim(PageTask("", "", 0, queued.url, owner=""), queued, time.time(), error)
    return outcome_of(claim, Download(error=error), "skipped", reason).record
