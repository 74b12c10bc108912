"""Keeping a run's queues within --queue-memory-mb, and their heads filled."""

import math
import time
from collections.abc import Iterator

from crawler.engine.spilling.blocks import BLOCKS_AT_ONCE, Blocks
from crawler.frontier.redis import spilling
from crawler.frontier.redis.spilling import QueueMemory

# Refilling and spilling each get this long at a time, so that neither keeps the other or the outbox waiting.
_TURN_SECONDS = 0.2
# Many short queues can pass the limit although none is worth spilling. They are looked at again after this.
_PAUSE_AFTER_NOTHING_SECONDS = 2


class Spiller:
    """Any number of processes may do this at once. Its methods raise StoreError."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._redis, self._run_id = blocks.redis, blocks.run_id
        # The pass over the hosts that is under way, if any.
        self._pass: Iterator[None] | None = None
        self._paused_until = 0.0
        self._blocks_made = 0

    def take_turn(self) -> bool:
        """Do a little of each job. Returns whether there is more to do now."""
        memory = spilling.queue_memory(self._redis, self._run_id)
        has_more = self._refill(memory)
        return self._spill(memory, _TURN_SECONDS) or has_more

    def spill_to_limit(self) -> bool:
        """Spill all that is over the limit. Returns whether that was anything."""
        before = self._blocks_made
        self._spill(spilling.queue_memory(self._redis, self._run_id), math.inf)
        return self._blocks_made > before

    def _refill(self, memory: QueueMemory) -> bool:
        deadline, has_more = time.monotonic() + _TURN_SECONDS, True
        while has_more and time.monotonic() < deadline:
            refills, has_more = spilling.plan_refills(self._redis, self._run_id, memory)
            if refills:
                entries = self._blocks.read([refill.wanted for refill in refills])
                spilling.refill(self._redis, self._run_id, refills, entries)
        return has_more

    def _spill(self, memory: QueueMemory, seconds: float) -> bool:
        # This comes first, so that no more blocks pile up in Redis while the store is failing.
        self._blocks.move_to_store()
        if not self._pass and memory.used > memory.limit and time.monotonic() >= self._paused_until:
            self._pass = self._pass_over_hosts(memory)
        deadline, steps, self._pass = time.monotonic() + seconds, self._pass, None
        for _ in steps or ():
            if time.monotonic() > deadline:
                self._pass = steps
                break
        return self._pass is not None

    def _pass_over_hosts(self, memory: QueueMemory) -> Iterator[None]:
        cursor, blocks_before = None, self._blocks_made
        while cursor != 0:
            cursor, hosts = spilling.hosts_with_long_queues(self._redis, self._run_id, cursor or 0)
            for moved in spilling.spill(self._redis, self._run_id, hosts, memory):
                self._blocks_made += moved > 0
                if moved and self._blocks_made % BLOCKS_AT_ONCE == 0:
                    self._blocks.move_to_store()
                yield
        self._blocks.move_to_store()
        if self._blocks_made == blocks_before:
            self._paused_until = time.monotonic() + _PAUSE_AFTER_NOTHING_SECONDS
