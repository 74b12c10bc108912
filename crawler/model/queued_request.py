"""A request as the frontier keeps it, and the task that asks a worker to fetch it."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import lru_cache
from typing import Any, Literal

from crawler.model.hot_path import quick_dataclass
from crawler.model.referrer_policy import DEFAULT_POLICY, ReferrerPolicy
from crawler.model.request import Request, hash64, url_fingerprint
from crawler.model.urls import origin_of
from crawler.options import Options

# A "guess" is a /sitemap.xml that no robots.txt names, so it is no failure if it does not exist.
# A "listed" page was found in a sitemap, and may turn out to be a sitemap itself.
# A "file" belongs to an item, and is saved instead of parsed.
Role = Literal["page", "listed", "seed", "sitemap", "guess", "file"]

_read_json = json.JSONDecoder().raw_decode
_compact = json.JSONEncoder(separators=(",", ":")).encode
# Cached, because a page's id is needed for its record, and again for each of its links.
_plain_id = lru_cache(maxsize=256)(url_fingerprint)


@quick_dataclass
class QueuedRequest:
    """A request, and how the crawl came to it."""

    url: str
    # What sets the request apart from a plain GET for the default parser; see `Request.extras`.
    extras: dict[str, Any] = field(default_factory=dict)
    # The broker queue that its task goes to: "fetch", or "render" for workers that have a browser.
    queue: str = "fetch"
    depth: int = 0
    referrer: str | None = None
    seed: str | None = None
    # The id of the request that led to this one, and the id of that request's task, for Flower.
    parent: int | None = None
    parent_task: str | None = None
    role: Role = "page"
    # The URLs that redirected to this one, and whether any of them set a cookie.
    chain: tuple[str, ...] = ()
    chain_set_cookie: bool = False
    # A hop has an id of its own in place of its fingerprint, since many chains may pass through one URL.
    # So has a file, which items must find by the same id under any spelling of its URL. And so has a
    # request whose headers select its content, since the fingerprint does not cover those.
    hop_id: int | None = None
    # How many tries have failed, and how many workers have died while running it.
    attempts: int = 0
    crashes: int = 0
    # For a hop: the id and the method of the chain's first request. Hops stored in Redis format 1 have no
    # such id. They were checked for scope and dedup as they were queued, as links are.
    chain_id: int | None = None
    chain_method: str = "GET"
    referrer_policy: ReferrerPolicy = DEFAULT_POLICY
    # For a hop after a script's navigation: what Referer is made from, in place of `referrer`.
    script_referer: str | None = None
    # A task was about to send its form, and has neither committed nor asked for another try.
    may_have_sent_form: bool = False
    # The link that led to it had rel="nofollow".
    is_nofollow: bool = False

    @property
    def referer_header(self) -> str | None:
        return self.referrer_policy.referer(self.script_referer or self.referrer, self.url)

    @property
    def is_sitemap(self) -> bool:
        return self.role in ("sitemap", "guess")

    @property
    def is_rendered(self) -> bool:
        """A plain request may be in the "render" queue too, because its session logs in with a browser."""
        return self.queue == "render" and self.extras.get("render") is not False

    @property
    def is_file(self) -> bool:
        return self.role == "file"

    @property
    def is_page(self) -> bool:
        return self.role in ("page", "listed")

    @property
    def sitemap_depth(self) -> int:
        """Its depth if it is a sitemap. Going from one sitemap to another follows no link."""
        return self.depth - (self.role == "listed")

    @property
    def request(self) -> Request:
        return Request.restore(self.url, self.extras)

    @property
    def id(self) -> int:
        if self.hop_id is not None:
            return self.hop_id
        return self.request.fingerprint() if self.extras else _plain_id(self.url)

    def encode(self) -> str:
        """The stored form, "QUEUE ATTEMPTS CRASHES DEPTH JSON".

        Millions of these wait in Redis, so the JSON omits a repeated origin and any trailing defaults.
        """
        root = origin_of(self.url) + "/"
        values: list[object] = [
            self.url,
            _relative(self.referrer, root),
            _relative(self.seed, root),
            # The parent is usually a plain request for the referrer, so its id can be computed again.
            True if self.referrer and self.parent == _plain_id(self.referrer) else self.parent,
            self.parent_task,
            self.role,
            self.extras,
            self.chain,
            self.chain_set_cookie,
            self.hop_id,
            self.chain_id,
            None if self.chain_method == "GET" else self.chain_method,
            None if self.referrer_policy == DEFAULT_POLICY else self.referrer_policy,
            self.script_referer,
            self.may_have_sent_form,
            self.is_nofollow,
        ]
        while len(values) > 1 and values[-1] in (None, "page", {}, (), False):
            values.pop()
        return f"{self.queue} {self.attempts} {self.crashes} {self.depth} {_compact(values)}"

    @classmethod
    def decode(cls, text: str) -> "QueuedRequest":
        queue, attempts, crashes, depth, rest = text.split(" ", 4)
        values, _ = _read_json(rest)
        values += (None, None, None, None, None, "page", {}, (), False, *[None] * 7)[len(values) :]
        url, referrer, seed, parent, parent_task, role, extras, chain, set_cookie = values[:9]
        hop_id, chain_id, chain_method, policy, script_referer, may_have_sent_form, is_nofollow = values[9:]
        origin = origin_of(url)
        referrer = _absolute(referrer, origin)
        return cls(
            url,
            extras,
            queue,
            int(depth),
            referrer,
            _absolute(seed, origin),
            _plain_id(referrer) if parent is True else parent,
            parent_task,
            role,
            tuple(chain),
            set_cookie,
            hop_id,
            int(attempts),
            int(crashes),
            chain_id,
            chain_method or "GET",
            ReferrerPolicy(*policy) if policy else DEFAULT_POLICY,
            script_referer,
            bool(may_have_sent_form),
            bool(is_nofollow),
        )


def hop_id_after(parent_id: int) -> int:
    return hash64(f"after {parent_id}".encode())


def _relative(url: str | None, root: str) -> str | None:
    return url[len(root) - 1 :] if url and url.startswith(root) else url


def _absolute(url: str | None, origin: str) -> str | None:
    return origin + url if url and url.startswith("/") else url


def queue_for(request: Request, options: Options) -> str:
    if request.render is not None:
        return "render" if request.render else "fetch"
    # Only a browser can show a hash route.
    needs_browser = options.renders_when_needed and (request.route or "#" in request.url)
    return "render" if options.renders or needs_browser else "fetch"


@quick_dataclass
class PageTask:
    """Asks a worker to fetch one leased request. Flower shows it, so it holds no header, body or argument."""

    # The lease's token, which is also the id of the Celery task.
    token: str
    run: str
    # The version of the run's config when the lease began, so that a worker knows when to read it again.
    version: int
    url: str
    attempts: int = 0
    # The page is suspected of crashing workers, so no other page may run beside it.
    alone: bool = False
    queue: str = "fetch"
    parent_task: str | None = None
    # Its request, which only the process that has leased it knows without asking the frontier.
    queued: QueuedRequest | None = field(default=None, compare=False, repr=False)
    # A broker may deliver a task twice. This is not sent with it, so each copy gets a different one.
    owner: str = field(default_factory=lambda: os.urandom(4).hex(), compare=False)


Send = Callable[[Sequence[PageTask]], None]
