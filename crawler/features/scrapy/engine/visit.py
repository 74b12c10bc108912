"""A visit: one pass of a request through Scrapy's engine, and all that it gives."""

import time
from collections import Counter, deque
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import scrapy

from crawler.engine.interpret import outcome_of
from crawler.errors import PageError
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.item_history import ItemHistory
from crawler.frontier.candidates import Candidate
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.download import Download, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import EndState
from crawler.model.request import hash64
from crawler.reasons import Reason
from crawler.spiders.spider import SpiderOutput

# A request's URL and its `Request.extras`.
StoredRequest = tuple[str, dict[str, Any]]


@dataclass(eq=False, slots=True)
class Scheduled:
    """A request that Scrapy has scheduled. The frontier has `queued`, and knows it by that one's id."""

    queued: QueuedRequest
    request: scrapy.Request
    # It goes to the front of its queue, which gives Scrapy's depth-first order.
    goes_first: bool = False
    # From its earlier tries: the request for the next one, the answers, and what became of the items.
    next_try: scrapy.Request | None = None
    answers: tuple[Answer, ...] = ()
    histories: tuple[ItemHistory, ...] = ()

    def candidate(self, parent_task: str | None = None) -> Candidate:
        found_as: Any = "seed" if self.queued.role == "seed" else "redirect" if self.goes_first else "link"
        return Candidate.of(replace(self.queued, parent_task=parent_task), found_as)


@dataclass(eq=False)
class Visit:
    queued: QueuedRequest
    # Only a page is queued. A download is made by `engine.download`, and an item was given outside any page.
    kind: Literal["page", "download", "item"] = "page"
    # A page's request, as it was first scheduled.
    request: scrapy.Request | None = None
    is_open: bool = True
    # How many times Scrapy has retried its request.
    retry_times: int = 0
    # When its callback was called, in seconds since the epoch. A replay keeps to this order.
    parsed_at: float = field(default_factory=time.time)

    # What the response log has for it: the answers that it has yet to use, what became of its items, and
    # the stored form of each request that it scheduled, by id.
    logged_answers: deque[Answer] = field(default_factory=deque)
    earlier_histories: list[ItemHistory] = field(default_factory=list)
    earlier_requests: dict[int, StoredRequest] = field(default_factory=dict)
    # The histories are from an earlier try, after which the spider has gone on with no replay.
    is_in_same_process: bool = False

    answers: list[Answer] = field(default_factory=list)
    children: deque[Scheduled] = field(default_factory=deque)
    # How often it has scheduled each fingerprint without the duplicate filter.
    repeats: Counter[bytes] = field(default_factory=Counter)
    # The URL and the reason of each request that was refused.
    refused: list[tuple[str, str]] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    histories: list[ItemHistory] = field(default_factory=list)
    # The requests that it has scheduled, for the response log.
    requests: dict[int, StoredRequest] = field(default_factory=dict)
    error: PageError | None = None
    # The request that the downloader middlewares gave in place of a response.
    replacement: scrapy.Request | None = None
    # That request, if it is a retry and has been scheduled.
    next_try: scrapy.Request | None = None
    # Its fetch was called off, so the spider hears nothing of it.
    is_abandoned: bool = False

    @property
    def download(self) -> Download:
        return self.answers[-1].download if self.answers else Download()

    @cached_property
    def body_digest(self) -> int:
        return hash64(self.download.response.body) if self.download.response else 0

    @property
    def has_fetched(self) -> bool:
        return any(not answer.is_stored for answer in self.answers)

    def mark_parsed(self) -> None:
        if self.has_fetched:
            self.parsed_at = time.time()

    def fail(self, error: PageError) -> None:
        """An error in a pipeline is the one to report, since the page then lacks one of its items."""
        if not self.error or isinstance(self.error, Skipped) or error.reason == Reason.PIPELINE_ERROR:
            self.error = error

    def take_children(self) -> list[Scheduled]:
        """Another thread may call this while the visit goes on."""
        return [self.children.popleft() for _ in range(len(self.children))]

    def own_claim(self) -> Claim:
        """What stands for the claim, if no task has made one."""
        queued = replace(self.queued, attempts=max(len(self.answers) - 1, self.queued.attempts))
        started_at = self.answers[-1].fetched_at if self.answers else self.parsed_at
        # An error here says that nothing was fetched.
        no_fetch = Skipped(Reason.DECLINED) if self.kind == "item" else None
        return Claim(PageTask("", "", 0, queued.url), queued, started_at, no_fetch)

    def outcome(self, claim: Claim) -> Outcome:
        error, location = self.error, None
        state: EndState = "done"
        reason: str | None = Reason.ASSET if self.kind == "download" else None
        if error:
            state, reason = "skipped" if isinstance(error, Skipped) else "failed", error.reason
        elif self.replacement is not None:
            reason, location = Reason.REDIRECT, self.replacement.url
        output = SpiderOutput(self.items, refused=self.refused)
        detail = error.detail if error else ""
        return outcome_of(
            claim, self.download, state, reason, detail, output=output, location=location, error=error
        )


# Each asyncio task inherits this from the code that started it.
current_visit: ContextVar[Visit | None] = ContextVar("current_visit", default=None)


def open_visit() -> Visit | None:
    """The visit that the running code is a part of. Code that outlives its visit belongs to none."""
    visit = current_visit.get()
    return visit if visit and visit.is_open else None
