"""What the page pipeline asks of a frontier, and the values that pass between the two."""

from collections.abc import Sequence
from typing import Protocol

from crawler.errors import PageError
from crawler.frontier.candidates import Candidate
from crawler.model.capture import Capture
from crawler.model.cookie import Cookie
from crawler.model.download import Download
from crawler.model.hot_path import quick_dataclass
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Commit, Record
from crawler.model.session import SessionInfo
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.spider import SpiderOutput

# A request that is done for one of these reasons gave no page of its own to the spider.
NOT_PAGES = (Reason.REDIRECT, Reason.SITEMAP, Reason.DUPLICATE, Reason.FILE, Reason.ASSET)
_REFUNDED = (
    Reason.REDIRECT,
    Reason.DUPLICATE,
    Reason.NO_HTTPS,
    Reason.ROBOTS,
    Reason.TRAP,
    Reason.OUT_OF_SCOPE,
    Reason.NOT_INCLUDED,
)


@quick_dataclass
class Access:
    """The privileges that a URL has because it shares a seed's host or origin."""

    # The host is a private one that was given as a seed, so the address guard lets it through.
    is_private_seed: bool = False
    # None unless the origin is a seed's. Then it is the USER:PASSWORD in that seed's URL, or "".
    credentials: str | None = None


NO_ACCESS = Access()


@quick_dataclass
class Claim:
    """A task's permission to end one request, with all that it needs to fetch it."""

    task: PageTask
    queued: QueuedRequest
    # Seconds since the epoch.
    started_at: float
    # Set when the request must end without a fetch, as when robots.txt forbids it.
    error: PageError | None = None
    access: Access = NO_ACCESS
    jar: Sequence[Cookie] = ()
    # Without a session, `jar` is the run's own.
    session: SessionInfo | None = None
    # The sitemaps that the origin's robots.txt names, or None if that file was not read.
    sitemaps: Sequence[str] | None = None
    # Set if this is a redirect's target whose page must give no items, because it is out of scope, matches no
    # --include, or is another request's. It is still fetched, since it may redirect onwards.
    refusal: Reason | None = None
    # Its site is not in scope. This is known only under --any-host, which lets the crawl go there anyway.
    is_on_strangers_site: bool = False
    # An earlier request of the run may have logged in, as by sending a form.
    may_have_logged_in: bool = False
    # How many sites were in scope. A link that was out of scope is offered again once this has grown.
    scope_size: int = 0
    # Whether it still counts against its host's connection limit, and when its fetch ended (monotonic).
    holds_connection: bool = False
    fetch_ended_at: float = 0.0


@quick_dataclass
class Outcome:
    """What became of one try at a request."""

    queued: QueuedRequest
    download: Download
    record: Record
    output: SpiderOutput
    # Requests that the spider did not ask for: a redirect's target, and sitemaps.
    follow_ups: Sequence[QueuedRequest] = ()
    # The site or folder that a seed has moved to, which the scope takes in.
    joins_scope: str | None = None
    # Why the request failed or was skipped, and what the spider's on_error raised in turn.
    error: PageError | None = None
    on_error_failure: PageError | None = None
    # The request gets another try, so nothing of this one is committed.
    should_retry: bool = False
    capture: Capture | None = None
    # For a redirect: whether its target may be left to another request for that page.
    has_moved_for_good: bool = False
    # For a redirect: its chain's first request, to make again if the target is another request's page.
    second_try: QueuedRequest | None = None
    # The page that the spider parsed, so that a feature need not parse it again.
    page: Page | None = None
    # The run's cookies may hold a login from now on.
    may_log_in: bool = False
    # Requests that the spider has filtered and told apart by itself, so that they are offered as they are.
    candidates: Sequence[Candidate] = ()

    @property
    def spends_page_budget(self) -> bool:
        """Whether it counts against --max-pages: it was fetched, and is a page of its own."""
        record = self.record
        was_fetched = record.attempts > self.queued.attempts and record.outcome != "skipped"
        is_page = not (self.queued.is_sitemap or self.queued.is_file) and record.reason not in NOT_PAGES
        return was_fetched and is_page

    @property
    def refunds_host_budget(self) -> bool:
        """Whether it stops counting against --max-pages-per-host, which counts queued requests."""
        return self.record.reason in _REFUNDED and not self.queued.is_file

    def to_commit(self, refusals: list[tuple[str, str]], sequence: int = 0) -> Commit:
        """What the result store keeps of it, with the URL and reason of each link that was not followed."""
        output = self.output
        return Commit(
            sequence,
            self.record,
            output.items,
            refusals,
            self.queued.url,
            output.files,
            self.capture,
            output.attachments,
        )


@quick_dataclass
class Receipt:
    """A frontier's answer to a commit."""

    # False if the lease had passed to another task, which will commit the request instead.
    committed: bool
    # The tasks for requests that are now due. The caller must send them to the broker.
    released: Sequence[PageTask] = ()


class Frontier(Protocol):
    """One run's requests. Every frontier keeps the same rules of scope, dedup, depth and budgets."""

    def peek(self, task: PageTask) -> QueuedRequest | None:
        """The task's request, without claiming it. None if the task no longer holds it."""

    def access(self, url: str) -> Access:
        """What a claim for this URL would allow, for the requests that a rendered page makes."""

    def claim(self, task: PageTask) -> Claim | None:
        """Wait until the task may fetch. None if its request is back in the queue, or with another task."""

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        """Let another request have the host's connection, and refuse a page that is a duplicate."""

    def retry(self, claim: Claim, outcome: Outcome) -> float | None:
        """Spend an attempt. Returns the seconds until the task must run again, or None if requeued."""

    def requeue(self, task: PageTask, recheck_in: float | None = None) -> None:
        """Put the request back without spending an attempt. Its host's queue then waits this many seconds."""

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        """End the request: keep its record and items and queue the requests that it found, exactly once."""


class FrontierWrapper:
    """Passes every call on to another frontier. A feature subclasses it, and overrides what it changes."""

    def __init__(self, inner: Frontier) -> None:
        self.inner = inner

    def peek(self, task: PageTask) -> QueuedRequest | None:
        return self.inner.peek(task)

    def access(self, url: str) -> Access:
        return self.inner.access(url)

    def claim(self, task: PageTask) -> Claim | None:
        return self.inner.claim(task)

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        return self.inner.end_fetch(claim, download)

    def retry(self, claim: Claim, outcome: Outcome) -> float | None:
        return self.inner.retry(claim, outcome)

    def requeue(self, task: PageTask, recheck_in: float | None = None) -> None:
        self.inner.requeue(task, recheck_in)

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        return self.inner.commit(claim, outcome)
