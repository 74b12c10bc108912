"""Searching the requests that have not ended. This reads whole queues, so workers never do it."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from crawler.frontier.identity import Identity
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.runs import Run
from crawler.model.parsers import DEFAULT_PARSER
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import host_of


def find_unfinished(redis: RedisConnection, run: Run, url: str) -> tuple[str, QueuedRequest] | None:
    """The state, "queued" or "active", of a request for this URL, and the request."""
    identity = Identity(run.config.identity)
    wanted = identity.key(url)
    for state, entries in (
        ("queued", _queued(redis, run.id, host_of(url))),
        ("active", _leased(redis, run.id)),
    ):
        for entry in entries:
            if identity.key((queued := QueuedRequest.decode(entry.decode())).url) == wanted:
                return state, queued
    return None


def count_parsers(redis: RedisConnection, run: Run) -> Counter[str]:
    """How many of the requests name each parser."""
    hosts = {host for host, _ in redis.client.zscan_iter(redis.key(Key.READY, run=run.id), count=BATCH)}
    queues = (_queued(redis, run.id, host.decode()) for host in hosts)
    counts = Counter[str]()
    for entry in chain(chain.from_iterable(queues), _leased(redis, run.id)):
        # Most entries are plain links, which need not be decoded.
        is_plain = b'"parser"' not in entry
        counts[DEFAULT_PARSER if is_plain else QueuedRequest.decode(entry.decode()).request.parser] += 1
    return counts


def _queued(redis: RedisConnection, run_id: str, host: str) -> Iterator[bytes]:
    for rank in redis.command("ZRANGE", redis.key(Key.RANKS, run=run_id, host=host), 0, -1):
        # Read from the back, because requests leave at the front meanwhile.
        queue, end = redis.key(Key.QUEUE, run=run_id, rank=rank.decode(), host=host), -1
        while batch := redis.command("LRANGE", queue, end - BATCH + 1, end):
            yield from batch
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
