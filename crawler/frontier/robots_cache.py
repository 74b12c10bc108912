"""robots.txt in the frontier: one copy of each for all crawls, and one task at a time to fetch it."""

from dataclasses import dataclass
from typing import Literal

from crawler.errors import PageError
from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import CRASHED_DETAIL
from crawler.frontier.leases import Lease


@dataclass(frozen=True)
class RobotsJob:
    verdict: Literal["stale", "ready", "busy", "failed", "yours"]
    # Where the redirects have led so far, and how many there were.
    url: str | None = None
    hops: int = 0
    failures: int = 0
    reason: str = ""
    detail: str = ""


def stored(redis: RedisConnection, origin: str) -> tuple[bytes, float] | None:
    """An origin's file, and the seconds for which it may still be used."""
    key = redis.key("robots", origin)
    body, lifetime = redis.commands(("GET", key), ("PTTL", key))
    return None if body is None else (body, max(lifetime, 0) / 1000)


def take_job(lease: Lease, origin: str) -> RobotsJob:
    reply = lease.script("robots_take", origin=origin)
    if reply["verdict"] == "crashed":
        return RobotsJob("failed", reason="crashed", detail=CRASHED_DETAIL)
    return RobotsJob(**reply)


def put_file(lease: Lease, origin: str, body: bytes) -> None:
    lease.script("robots_put", body, origin=origin)


def put_redirect(lease: Lease, origin: str, url: str, hops: int) -> None:
    lease.script("robots_put", origin=origin, url=url, hops=hops)


def put_failure(lease: Lease, origin: str, error: PageError, failures: int, *, final: bool) -> None:
    detail = error.detail.encode("utf-8", "replace").decode()
    lease.script(
        "robots_put", origin=origin, failures=failures, final=final, reason=error.reason, detail=detail
    )
