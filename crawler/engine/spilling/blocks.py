"""A run's blocks of queued requests, wherever they are: still in Redis, or in the result store."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from crawler.frontier.redis import spilling
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.spilling import Slice

if TYPE_CHECKING:
    from crawler.store.store import Store

# One transaction writes, and one query reads, at most this many blocks.
BLOCKS_AT_ONCE = 8


class Blocks:
    """The store is opened only if it is needed, and SQLAlchemy, which is slow, is imported only then."""

    def __init__(self, redis: RedisConnection, run_id: str, open_store: Callable[[], "Store"]) -> None:
        self.redis, self.run_id = redis, run_id
        self.open_store = open_store

    def write(self, blocks: Mapping[str, bytes]) -> None:
        from crawler.store import queue_blocks

        queue_blocks.write(self.open_store(), self.run_id, blocks)

    def move_to_store(self) -> None:
        """Move every block that Redis holds, including any that a killed process left there."""
        ids = spilling.unstored_block_ids(self.redis, self.run_id)
        for start in range(0, len(ids), BLOCKS_AT_ONCE):
            if blocks := spilling.unstored_blocks(
                self.redis, self.run_id, ids[start : start + BLOCKS_AT_ONCE]
            ):
                self.write(blocks)
                spilling.forget_blocks(self.redis, self.run_id, list(blocks))

    def read(self, slices: Sequence[Slice]) -> list[list[bytes]]:
        """The entries of each slice."""
        from crawler.store import queue_blocks

        ids = list({slice.block for slice in slices})
        entries: dict[Slice, list[bytes]] = {}
        for start in range(0, len(ids), BLOCKS_AT_ONCE):
            some = ids[start : start + BLOCKS_AT_ONCE]
            # A block leaves Redis only after the store has it, so Redis is asked first.
            texts = spilling.unstored_blocks(self.redis, self.run_id, some)
            if stored := [id for id in some if id not in texts]:
                texts |= queue_blocks.read(self.open_store(), self.run_id, stored)
            lines = {id: text.split(b"\n") for id, text in texts.items()}
            entries |= {
                one: lines[one.block][one.start :][: one.size] for one in slices if one.block in lines
            }
        return [entries[slice] for slice in slices]
