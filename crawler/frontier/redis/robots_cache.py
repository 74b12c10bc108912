"""robots.txt in Redis. One task at a time fetches a file, and crawls that have no secrets share it."""

from dataclasses import dataclass
from typing import Literal

from crawler.errors import PageError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.runs import Run
from crawler.model.request import hash64, is_harmless_header


@dataclass(frozen=True)
class Requester:
    """Who asks for a robots.txt. A site may give another answer to someone who has logged in."""

    run: str
    # A hash of what the site can tell about the run, so that a password added later gets a new answer.
    digest: str
    # It has no secret for the origin and verifies certificates, so it sees what any other such run would.
    is_anonymous: bool

    @classmethod
    def of(cls, redis: RedisConnection, run: Run, origin: str) -> "Requester":
        options = run.config.options
        in_seed_url = redis.command("HGET", redis.key(Key.ORIGINS, run=run.id), origin)
        headers = [header for header in options.headers.items() if not is_harmless_header(header[0])]
        privileges = (
            in_seed_url or None,
            options.auth,
            sorted(headers),
            options.cookies,
            sorted(options.no_verify),
        )
        digest = hash64(ascii((run.id, privileges, options.agent, sorted(options.proxy))).encode())
        return cls(run.id, str(digest), is_anonymous=not any(privileges))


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


def stored(redis: RedisConnection, origin: str, requester: Requester) -> tuple[bytes, float] | None:
    """An origin's file, and the seconds for which it may still be used."""
    own = redis.key(Key.OWN_ROBOTS, run=requester.run, requester=requester.digest, origin=origin)
    for key in [redis.key(Key.ROBOTS, origin=origin), own] if requester.is_anonymous else [own]:
        body, lifetime = redis.commands(("GET", key), ("PTTL", key))
        if body:
            return body, max(lifetime, 0) / 1000
    return None


def take_job(lease: Lease, origin: str, requester: Requester) -> RobotsJob:
    reply = lease.script(
        "robots_take", origin=origin, requester=requester.digest, is_anonymous=requester.is_anonymous
    )
    return RobotsJob(**reply)


def put_file(
    lease: Lease, origin: str, requester: Requester, body: bytes, *, is_refusal: bool = False
) -> None:
    """`is_refusal` says that the site withheld the file, which it might not do from another crawl."""
    is_shared = requester.is_anonymous and not is_refusal
    # An empty string would count as missing; see `Key.ROBOTS`.
    lease.script("robots_put", body or b"\n", origin=origin, requester=requester.digest, is_shared=is_shared)


def put_redirect(lease: Lease, origin: str, requester: Requester, url: str, hops: int) -> None:
    lease.script("robots_put", origin=origin, requester=requester.digest, url=url, hops=hops)


def put_failure(
    lease: Lease, origin: str, requester: Requester, error: PageError, failures: int, *, final: bool
) -> None:
    # Lua's JSON decoder refuses lone surrogates.
    detail = error.detail.encode("utf-8", "replace").decode()
    lease.script(
        "robots_put",
        origin=origin,
        requester=requester.digest,
        failures=failures,
        final=final,
        reason=error.reason,
        detail=detail,
    )
