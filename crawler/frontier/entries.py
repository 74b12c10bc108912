"""A request as the frontier keeps it, and the message that tells a worker about it."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from crawler.model.request import Request, url_fingerprint
from crawler.model.urls import host_of, origin_of

# A guess is a sitemap that nothing names, so its absence is no failure.
Role = Literal["page", "seed", "sitemap", "guess"]
Kind = Literal["link", "seed", "redirect", "sitemap"]

# A request that was running in this many crashes runs alone. The scripts hold the same number.
CRASHES_BEFORE_ALONE = 2
CRASHED_DETAIL = "it hung or killed its worker three times, the last while running alone"

_compact = json.JSONEncoder(separators=(",", ":")).encode
# All the links of a page ask for the same one.
_plain_id = lru_cache(maxsize=16)(url_fingerprint)


@dataclass(frozen=True, slots=True)
class QueuedRequest:
    """A request, and how the crawl came to it."""

    url: str
    # What sets the request apart from a plain GET for the default parser.
    extras: dict[str, Any] = field(default_factory=dict)
    queue: str = "fetch"
    depth: int = 0
    referrer: str | None = None
    seed: str | None = None
    parent: int | None = None
    parent_task: str | None = None
    role: Role = "page"
    # The URLs that redirected to this one, and whether any of them set a cookie.
    chain: tuple[str, ...] = ()
    chain_set_cookie: bool = False
    # Set when a chain comes back to a URL, whose fingerprint is taken.
    revisit_id: int | None = None
    attempts: int = 0
    crashes: int = 0

    @property
    def request(self) -> Request:
        return Request.restore(self.url, self.extras)

    @property
    def id(self) -> int:
        return self.request.fingerprint() if self.revisit_id is None else self.revisit_id

    def encode(self) -> str:
        """The stored form. Millions wait at once, so URLs on the same origin omit it, and so do defaults."""
        root = origin_of(self.url) + "/"
        values: list[object] = [
            self.url,
            _relative(self.referrer, root),
            _relative(self.seed, root),
            # The parent is mostly a plain request for the referrer, whose id can be worked out again.
            True if self.referrer and self.parent == _plain_id(self.referrer) else self.parent,
            self.parent_task,
            self.role,
            self.extras,
            self.chain,
            self.chain_set_cookie,
            self.revisit_id,
        ]
        while len(values) > 1 and values[-1] in (None, "page", {}, (), False):
            values.pop()
        return f"{self.queue} {self.attempts} {self.crashes} {self.depth} {_compact(values)}"

    @classmethod
    def decode(cls, text: str) -> "QueuedRequest":
        lane, attempts, crashes, depth, rest = text.split(" ", 4)
        values = json.loads(rest)
        values += (None, None, None, None, None, "page", {}, (), False, None)[len(values) :]
        url, referrer, seed, parent, parent_task, role, extras, chain, set_cookie, revisit_id = values
        origin = origin_of(url)
        referrer = _absolute(referrer, origin)
        return cls(
            url,
            extras,
            lane,
            int(depth),
            referrer,
            _absolute(seed, origin),
            _plain_id(referrer) if parent is True else parent,
            parent_task,
            role,
            tuple(chain),
            set_cookie,
            revisit_id,
            int(attempts),
            int(crashes),
        )


def _relative(url: str | None, root: str) -> str | None:
    return url[len(root) - 1 :] if url and url.startswith(root) else url


def _absolute(url: str | None, origin: str) -> str | None:
    return origin + url if url and url.startswith("/") else url


class Candidate(NamedTuple):
    """An entry offered to the frontier, in the order that lua/lib/admission.lua reads."""

    # As text, since Lua's numbers cannot hold 64 bits.
    fingerprint: str
    host: str
    # The site that must be in scope, or nothing where the scope does not apply.
    site: str
    priority: int
    kind: Kind
    entry: str

    @classmethod
    def of(cls, entry: QueuedRequest, kind: Kind, site: str = "", known_id: int | None = None) -> "Candidate":
        priority = entry.request.priority if entry.extras else 0
        fingerprint = entry.id if known_id is None else known_id
        return cls(str(fingerprint), host_of(entry.url), site, priority, kind, entry.encode())


@dataclass(frozen=True, slots=True)
class PageTask:
    """A hint to work on a lease. It is seen in Flower, so it holds no header, body or argument."""

    token: str
    run: str
    # Of the run's config when this was released, so that a worker knows when to read it again.
    version: int
    url: str
    attempts: int = 0
    alone: bool = False
    queue: str = "fetch"
    parent_task: str | None = None


Send = Callable[[Sequence[PageTask]], None]


def messages_in(reply: dict[str, Any]) -> list[PageTask]:
    released: Iterable[list[Any]] = reply.get("messages", ())
    return [
        _message(token, run, version, QueuedRequest.decode(text)) for token, run, version, text in released
    ]


def _message(token: str, run: str, version: int, entry: QueuedRequest) -> PageTask:
    alone = entry.crashes >= CRASHES_BEFORE_ALONE
    return PageTask(token, run, version, entry.url, entry.attempts, alone, entry.queue, entry.parent_task)
