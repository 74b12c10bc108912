"""robots.txt in Redis: all crawls share one copy of each, and one task at a time fetches it."""

from dataclasses import dataclass
from typing import Literal

from crawler.errors import PageError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.leases import Lease


@dataclass(frozen=True)
class RobotsJob:
    """lua/robots_take.lua explains the verdicts."""

    verdict: Literal["stale", "ready", "busy", "failed", "crashed", "yours"]
    # With "yours": where the file's redirects have led so far, how many there were, and the failed tries.
    url: str | None = None
    hops: int = 0
    failures: int = 0
    # With "failed": why the run has given up on the file.
    reason: str = ""
    detail: str = ""


def stored(redis: RedisConnection, origin: str) -> tuple[bytes, float] | None:
    """An origin's file, and the seconds for which it may still be used."""
    key = redis.key(Key.ROBOTS, origin=origin)
    body, lifetime = redis.commands(("GET", key), ("PTTL", key))
    return None if body is None else (body, max(lifetime, 0) / 1000)


def take_job(lease: Lease, origin: str) -> RobotsJob:
    return RobotsJob(**lease.script("robots_take", origin=origin))


def put_file(lease: Lease, origin: str, body: bytes) -> None:
    lease.script("robots_put", body, origin=origin)


def put_redirect(lease: Lease, origin: str, url: str, hops: int) -> None:
    lease.script("robots_put", origin=origin, url=url, hops=hops)


def put_failure(lease: Lease, origin: str, error: PageError, failures: int, *, final: bool) -> None:
    # Lua's JSON decoder refuses lone surrogates.
    detail = error.detail.encode("utf-8", "replace").decode()
    lease.script(
        "robots_put", origin=origin, failures=failures, final=final, reason=error.reason, detail=detail
    )
