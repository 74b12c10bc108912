"""Finding a URL among the requests that have not ended. For people's questions, not for crawling."""

from collections.abc import Iterator

from crawler.frontier.connection import BATCH, RedisConnection
from crawler.frontier.entries import QueuedRequest
from crawler.model.urls import canonical, host_of


def find_unfinished(redis: RedisConnection, run: str, url: str) -> tuple[str, QueuedRequest] | None:
    """The state, "queued" or "active", and the entry of a request for this URL."""
    wanted = canonical(url)
    for state, entries in (
        ("queued", _queued(redis, run, host_of(url))),
        ("active", _leased(redis, run)),
    ):
        for text in entries:
            if canonical((entry := QueuedRequest.decode(text.decode())).url) == wanted:
                return state, entry
    return None


def _queued(redis: RedisConnection, run: str, host: str) -> Iterator[bytes]:
    for rank in redis.command("ZRANGE", redis.key("run", run, "ranks", host), 0, -1):
        # From the back, since requests leave at the front while this reads.
        queue, end = redis.key("run", run, "queue", rank.decode(), host), -1
        while batch := redis.command("LRANGE", queue, end - BATCH + 1, end):
            yield from batch
            end -= BATCH


def _leased(redis: RedisConnection, run: str) -> Iterator[bytes]:
    waiting = redis.client.sscan_iter(redis.key("run", run, "waiting"), count=BATCH)
    received = (token for token, _ in redis.client.zscan_iter(redis.key("deadlines"), count=BATCH))
    for tokens in (received, waiting):
        for token in tokens:
            its_run, entry = redis.command("HMGET", redis.key("lease", token.decode()), "run", "entry")
            if its_run == run.encode():
                yield entry
