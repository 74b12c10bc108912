"""What a page that belongs to no run asks of Redis: its host's turn, and its origin's robots.txt."""

import os
from contextlib import suppress

from redis import ResponseError

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, milliseconds
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.runs import interval_of
from crawler.options import Options

_ROBOTS_SECONDS = 86_400


class HostLoan:
    """One request's use of a host's rate and of one of its connections."""

    def __init__(self, redis: RedisConnection, host: str, options: Options, crawl_delay: float) -> None:
        interval = max(interval_of(options.rate), 1000 * crawl_delay)
        self._limits = {"interval": interval, "connections": options.host_concurrency}
        self._redis, self._host, self._id = redis, host, os.urandom(8).hex()

    def ask(self, seconds: float) -> float:
        """Ask for a connection for at most this long. Returns the seconds to wait, or 0 once it is lent."""
        reply = self._redis.script(
            "borrow", host=self._host, loan=self._id, limits=self._limits, duration=milliseconds(seconds)
        )
        return float(reply["wait"]) / 1000

    def end(self, feedback: Feedback, seconds: float) -> None:
        self._redis.script(
            "end_loan",
            host=self._host,
            loan=self._id,
            limits=self._limits,
            feedback=feedback.to_lua(),
            duration=milliseconds(seconds),
        )


def shared_robots(redis: RedisConnection, origin: str) -> bytes | None:
    """The file as anyone without a login gets it, if a crawl or another single page has fetched it."""
    return redis.command("GET", redis.key(Key.ROBOTS, origin=origin)) or None


def share_robots(redis: RedisConnection, origin: str, body: bytes) -> None:
    # A full Redis refuses this, and the file is then fetched again. An empty string would count as missing.
    with suppress(ResponseError):
        redis.command("SET", redis.key(Key.ROBOTS, origin=origin), body or b"\n", "EX", _ROBOTS_SECONDS)
