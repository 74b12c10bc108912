"""What a task does with its lease. Each method is one script, and safe to replay."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import Candidate, PageTask, QueuedRequest, messages_in
from crawler.frontier.outbox import pack
from crawler.http.cookies import cookie_site, surplus_cookies
from crawler.model.cookie import Cookie
from crawler.model.record import Commit
from crawler.model.urls import host_of, origin_of
from crawler.reasons import Reason

Signal = Literal["ok", "throttled", "error", "timeout"]


@dataclass(frozen=True, slots=True)
class Report:
    """What one fetch says about its host, and what it adds to the crawl's cookies and figures."""

    signal: Signal | None = None
    # No answer came from the site itself.
    unanswered: bool = False
    pause_seconds: float | None = None
    cookies: Sequence[tuple[str, str, str]] = ()
    stats: dict[str, int] = field(default_factory=dict)

    def to_lua(self) -> dict[str, object]:
        told: dict[str, object] = {
            "unanswered": self.unanswered,
            "cookies": self.cookies,
            "stats": self.stats,
        }
        if self.signal:
            told["signal"] = self.signal
        if self.pause_seconds:
            told["pause"] = milliseconds(self.pause_seconds)
        return told


@dataclass(frozen=True, slots=True)
class Claim:
    """The answer to a claim. The fields after `wait_seconds` come with the verdict "go"."""

    verdict: Literal["go", "wait", "parked", "stale", "down", "dropped", "crashed"]
    wait_seconds: float = 0
    entry: str = ""
    cookies: Sequence[Cookie] = ()
    # The host was given as a seed, and is a private one.
    private: bool = False
    # None unless the origin is a seed's; then the credentials in that seed's URL, or nothing.
    credentials: str | None = None
    scope_size: int = 0


@dataclass(frozen=True, slots=True)
class Admitted:
    """What the frontier did with some candidates."""

    # False when the lease had been lost, and so nothing changed.
    held: bool
    refused: dict[int, str]
    messages: list[PageTask]


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def cookie_changes(new: Sequence[Cookie], jar: Sequence[Cookie], now: float) -> list[tuple[str, str, str]]:
    """The site, key and JSON of each cookie to store; one with no JSON is to be removed."""
    latest = {cookie.key: cookie for cookie in new}
    kept = [cookie for cookie in jar if cookie.key not in latest]
    dropped = surplus_cookies([*kept, *latest.values()], now) if new and jar else []
    changes = [(cookie_site(c.domain), c.key, "" if c.expired(now) else c.to_json()) for c in latest.values()]
    return changes + [(cookie_site(cookie.domain), cookie.key, "") for cookie in dropped]


class Lease:
    """One task's hold on one request."""

    def __init__(self, redis: RedisConnection, message: PageTask) -> None:
        self.redis = redis
        self.message = message
        # Tells this task from another that got a copy of the same message.
        self._owner = os.urandom(4).hex()
        self._batches_ahead = 0

    def script(self, name: str, /, *blobs: bytes, **arguments: object) -> dict[str, Any]:
        token, attempts = self.message.token, self.message.attempts
        return self.redis.script(name, *blobs, token=token, attempts=attempts, owner=self._owner, **arguments)

    def entry(self) -> QueuedRequest | None:
        text = self.redis.command("HGET", self.redis.key("lease", self.message.token), "entry")
        return QueuedRequest.decode(text.decode()) if text else None

    def claim(
        self,
        url: str,
        *,
        worker: str,
        allowed_seconds: float,
        patient: bool,
        crawl_delay: float | None = None,
    ) -> Claim:
        """Ask for a turn on the host of `url`: the request's own, or a step towards its robots.txt."""
        host = host_of(url)
        reply = self.script(
            "claim",
            host=host,
            origin=origin_of(url),
            cookie_site=cookie_site(host),
            worker=worker,
            allowed_time=milliseconds(allowed_seconds),
            patient=patient,
            delay=None if crawl_delay is None else milliseconds(crawl_delay),
        )
        if reply["verdict"] != "go":
            return Claim(reply["verdict"], reply.get("wait", 0) / 1000)
        credentials = reply["credentials"]
        return Claim(
            "go",
            entry=reply["entry"],
            cookies=[Cookie.from_json(text) for text in reply["cookies"]],
            private=reply["private"],
            credentials=None if credentials is False else credentials,
            scope_size=reply["scope_size"],
        )

    def free(self, report: Report, *, again: bool = False) -> None:
        self.script("free", report=report.to_lua(), again=again)

    def borrow(self, host: str, loan: str, seconds: float, crawl_delay: float | None) -> float | None:
        """Ask for one more connection. Returns the seconds to wait, 0 once it is lent, or None if stale."""
        delay = None if crawl_delay is None else milliseconds(crawl_delay)
        reply = self.script("borrow", host=host, loan=loan, lasts=milliseconds(seconds), delay=delay)
        return reply["wait"] / 1000 if "wait" in reply else None

    def repay(self, host: str, loan: str, report: Report, seconds: float) -> None:
        self.script("borrow", host=host, loan=loan, report=report.to_lua(), lasted=milliseconds(seconds))

    def park(self, *, hold_seconds: float | None = None, spider_problem: str | None = None) -> None:
        hold = None if hold_seconds is None else milliseconds(hold_seconds)
        self.script("park", hold=hold, spider_problem=spider_problem)

    def retry(self, report: Report | None, backoff_seconds: float) -> float | None:
        """Spend an attempt. Returns the task's countdown, or None if the frontier does the waiting."""
        reply = self.script("retry", report=report and report.to_lua(), backoff=milliseconds(backoff_seconds))
        return reply["countdown"] / 1000 if "countdown" in reply else None

    def admit(self, candidates: Sequence[Candidate], joins_scope: str | None) -> Admitted | None:
        """Accept a batch ahead of the commit. Returns None while Redis is full."""
        payload, _ = pack(Commit(0, referrer=self.message.url))
        reply = self.script(
            "admit", payload, batches=self._batches_ahead, candidates=candidates, joins_scope=joins_scope
        )
        if reply.get("full"):
            return None
        self._batches_ahead += 1
        return _admitted("refused" in reply, reply)

    def commit(
        self,
        delivery: Commit,
        candidates: Sequence[Candidate] = (),
        *,
        report: Report | None = None,
        is_page: bool = False,
        joins_scope: str | None = None,
        release: bool = True,
    ) -> Admitted:
        """End the request. `is_page` says whether it spends the crawl's page budget."""
        record = delivery.record
        assert record is not None
        reply = self.script(
            "commit",
            *pack(delivery),
            id=str(record.id),
            outcome=record.outcome,
            reason=record.reason,
            items=len(delivery.items),
            is_page=is_page,
            frees_place=record.reason in (Reason.REDIRECT, Reason.NO_HTTPS, Reason.ROBOTS),
            report=report and report.to_lua(),
            batches=self._batches_ahead,
            candidates=candidates,
            joins_scope=joins_scope,
            release=release,
        )
        return _admitted(reply["committed"], reply)


def _admitted(held: bool, reply: dict[str, Any]) -> Admitted:
    return Admitted(held, dict(reply.get("refused", ())), messages_in(reply))
