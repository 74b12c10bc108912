"""Searching the requests that have not ended. This reads whole queues, so workers never do it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.spilling import PlacedSlice, Slice
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import host_of

# Gives the entries of each slice, from the blocks that queues have spilled into.
ReadSlices = Callable[[Sequence[Slice]], list[list[bytes]]]


def find_unfinished(
    redis: RedisConnection, run: Run, url: str, read: ReadSlices
) -> tuple[str, QueuedRequest] | None:
    """The state, "queued" or "active", of a request for this URL, and the request."""
    identity = run.config.identity_rules
    wanted = identity.key(url)
    for state, entries in (
        ("queued", queued_entries(redis, run.id, host_of(url), read)),
        ("active", _leased(redis, run.id)),
    ):
        for entry in entries:
            if identity.key((queued := QueuedRequest.decode(entry.decode())).url) == wanted:
                return state, queued
    return None


def count_parsers(redis: RedisConnection, run: Run, read: ReadSlices) -> Counter[str]:
    """How many of the requests name each parser."""
    queues = (queued_entries(redis, run.id, host, read) for host in queued_hosts(redis, run.id))
    counts = Counter[str]()
    for entry in chain(chain.from_iterable(queues), _leased(redis, run.id)):
        # Most entries are plain links, which need not be decoded.
        is_plain = b'"parser"' not in entry
        counts[DEFAULT_PARSER if is_plain else QueuedRequest.decode(entry.decode()).request.parser] += 1
    return counts


def queued_hosts(redis: RedisConnection, run_id: str) -> set[str]:
    return {
        host.decode() for host, _ in redis.client.zscan_iter(redis.key(Key.READY, run=run_id), count=BATCH)
    }


def queued_entries(redis: RedisConnection, run_id: str, host: str, read: ReadSlices) -> Iterator[bytes]:
    """In no particular order. An entry that moves meanwhile may come twice."""
    has_slices, seen = _has_split_queues(redis, run_id, host), set[Slice]()

    def in_new_slices(rank: str) -> Iterator[bytes]:
        for slice in _slices_of(redis, run_id, host, rank):
            if slice not in seen:
                seen.add(slice)
                yield from read([slice])[0]

    for rank in _ranks(redis, run_id, host):
        # Entries move from the tail to the slices, and both ways between those and the head.
        if has_slices:
            yield from _from_the_back(redis, redis.key(Key.TAIL, run=run_id, rank=rank, host=host))
            yield from in_new_slices(rank)
        # A spill shortens the head at its back, which makes the reading skip entries. It is then read again.
        for _ in range(2):
            slices_before = len(seen)
            yield from _from_the_back(redis, redis.key(Key.QUEUE, run=run_id, rank=rank, host=host))
            yield from in_new_slices(rank)
            if len(seen) == slices_before:
                break


def slices(redis: RedisConnection, run_id: str, host: str) -> Iterator[PlacedSlice]:
    for rank in _ranks(redis, run_id, host):
        for slice in _slices_of(redis, run_id, host, rank):
            yield PlacedSlice(host, rank, slice)


def _has_split_queues(redis: RedisConnection, run_id: str, host: str) -> bool:
    return bool(
        int(redis.command("HGET", redis.key(Key.RUN_HOST, run=run_id, host=host), "split_queues") or 0)
    )


def _ranks(redis: RedisConnection, run_id: str, host: str) -> list[str]:
    return [
        rank.decode() for rank in redis.command("ZRANGE", redis.key(Key.RANKS, run=run_id, host=host), 0, -1)
    ]


def _slices_of(redis: RedisConnection, run_id: str, host: str, rank: str) -> list[Slice]:
    texts = _from_the_back(redis, redis.key(Key.SLICES, run=run_id, rank=rank, host=host))
    return [Slice.parse(text.decode()) for text in texts]


def _from_the_back(redis: RedisConnection, key: str) -> Iterator[bytes]:
    """A list is read from the back, because its members leave at the front meanwhile."""
    end = -1
    while batch := redis.command("LRANGE", key, end - BATCH + 1, end):
        yield from batch
        if len(batch) < BATCH:
            return
        end -= BATCH


def _leased(redis: RedisConnection, run_id: str) -> Iterator[bytes]:
    waiting = redis.client.sscan_iter(redis.key(Key.WAITING, run=run_id), count=BATCH)
    received = (token for token, _ in redis.client.zscan_iter(redis.key(Key.DEADLINES), count=BATCH))
    for tokens in (received, waiting):
        for token in tokens:
            its_run, entry = redis.command(
                "HMGET", redis.key(Key.LEASE, token=token.decode()), "run", "entry"
            )
            if its_run == run_id.encode():
                yield entry
