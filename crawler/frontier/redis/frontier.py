"""The Frontier protocol on Redis, as one worker process sees one run."""

import random
import time
from dataclasses import replace
from functools import partial

from crawler.errors import LocalFault, PageError
from crawler.frontier.discovery import Discovery
from crawler.frontier.protocol import Access, Claim, Outcome, Receipt
from crawler.frontier.redirect_chains import ChainRules
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, feedback_from
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.leases import ClaimReply, Lease
from crawler.frontier.redis.runs import Run, in_scope
from crawler.model.download import Download, Skipped
from crawler.model.memory_budget import LARGE_BYTES, MemoryBudget, waiting_for_worker
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.urls import host_of, origin_of
from crawler.reasons import Reason

CRASHED_DETAIL = "it hung or killed its worker again and again; try it with `crawlery parse`"
_HOST_DOWN_DETAIL = "the host gave no answer to many requests in a row, so this was not tried again"

# A task waits this long for its host to be due. After that, its request goes back to the queue.
_CLAIM_TIMEOUT_SECONDS = 1.5

# Once this many pages in a row were parsed this quickly, a page of this size keeps its connection until it
# commits. That saves a round trip to Redis, and costs the host's other requests almost no time.
_QUICK_PARSES_NEEDED = 3
_QUICK_PARSE_SECONDS = 0.05
_QUICK_BODY_BYTES = 1_000_000
# This is less than STALLED_AFTER in heartbeat.lua, so a quicker fetch has never been marked as stalled.
_SLOW_FETCH_SECONDS = 0.4

# No page is parsed while this many bytes of large items are waiting to be committed.
_ITEMS_IN_MEMORY = MemoryBudget(16_000_000)


class RedisFrontier:
    def __init__(self, redis: RedisConnection, run: Run, worker: str) -> None:
        self.redis = redis
        self._run = run
        self._options = run.config.options
        self._worker = worker
        # A page that takes longer than this loses its lease.
        self.allowed_seconds = 2 * (self._options.timeout + self._options.parse_timeout)
        identity = run.config.identity_rules
        self._discovery = Discovery(self._options, identity)
        self._chains = ChainRules(self._options, identity, self._discovery, partial(in_scope, redis, run))
        self._generation = redis.generation
        self._quick_parses = 0

    def peek(self, task: PageTask) -> QueuedRequest | None:
        return Lease(self.redis, task).peek()

    def access(self, url: str) -> Access:
        is_private_seed, credentials = self.redis.commands(
            ("SISMEMBER", self.redis.key(Key.PRIVATE_HOSTS, run=self._run.id), host_of(url)),
            ("HGET", self.redis.key(Key.ORIGINS, run=self._run.id), origin_of(url)),
        )
        return Access(bool(is_private_seed), None if credentials is None else credentials.decode())

    def claim(self, task: PageTask, crawl_delay: float | None = 0) -> Claim | None:
        try:
            reply = self.claim_host(task, task.url, self.allowed_seconds, crawl_delay)
        except PageError as error:
            return self.claim_without_fetch(task, error)
        if reply is None:
            return None
        queued = QueuedRequest.decode(reply.entry)
        # The options may have changed since it was queued.
        reason = self._discovery.queued_refusal(queued)
        return Claim(
            task,
            queued,
            time.time(),
            Skipped(reason) if reason else None,
            access=reply.access,
            jar=reply.jar,
            refusal=self._chains.refusal(queued),
            is_on_strangers_site=reply.is_on_strangers_site,
            may_have_logged_in=reply.may_have_logged_in,
            scope_size=reply.scope_size,
            holds_connection=True,
        )

    def claim_without_fetch(self, task: PageTask, error: PageError) -> Claim | None:
        queued = self.peek(task)
        return Claim(task, queued, time.time(), error) if queued else None

    def claim_host(
        self, task: PageTask, url: str, allowed_seconds: float, crawl_delay: float | None = None
    ) -> ClaimReply | None:
        """Wait until the host of `url` is due, and take one of its connections.

        Returns None if the task no longer holds its request. Raises PageError if the request must end now.
        """
        lease, deadline = Lease(self.redis, task), time.monotonic() + _CLAIM_TIMEOUT_SECONDS
        while True:
            reply = lease.claim(
                url,
                worker=self._worker,
                allowed_seconds=allowed_seconds,
                may_wait=time.monotonic() < deadline,
                crawl_delay=crawl_delay,
                site=self._discovery.site_unless_allowed(url) if self._options.any_host else "",
            )
            match reply.verdict:
                case "go":
                    return reply
                case "wait":
                    # Otherwise each claim would be one round trip late, and the host's rate would drop.
                    time.sleep(max(0, reply.wait_seconds - self.redis.latency))
                case "requeued" | "stale":
                    return None
                case "dropped":
                    raise Skipped(Reason.HOST_DROPPED)
                case "closed":
                    raise Skipped(Reason.SPIDER_CLOSED)
                case "down":
                    raise PageError(Reason.HOST_DOWN, _HOST_DOWN_DETAIL)
                case "crashed":
                    raise PageError(Reason.CRASHED, CRASHED_DETAIL)

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        if download.response is None:
            return claim
        lease, chain_id = Lease(self.redis, claim.task), claim.queued.chain_id
        claim = self._chains.settle_page(claim, download, lambda page: lease.take_page(page, chain_id))
        is_quick = (
            self._quick_parses >= _QUICK_PARSES_NEEDED and len(download.response.body) <= _QUICK_BODY_BYTES
        )
        # After an error from on_response, the request may be requeued, which would not report its fetch.
        # And a slow fetch may be marked as stalled, which would keep a crash from counting against it.
        if download.error or not is_quick or download.response.seconds > _SLOW_FETCH_SECONDS:
            claim = self._release_connection(claim, download)
        _ITEMS_IN_MEMORY.wait_for_room()
        return replace(claim, fetch_ended_at=time.monotonic())

    def retry(self, claim: Claim, outcome: Outcome) -> float | None:
        self._note_parse_time(claim)
        if isinstance(outcome.error, LocalFault):
            Lease(self.redis, claim.task).requeue_after(outcome.error)
            return None
        feedback = _unsent_feedback(claim, outcome.download)
        return Lease(self.redis, claim.task).retry(feedback, self.backoff(claim.queued.attempts))

    def requeue(self, task: PageTask, recheck_in: float | None = None) -> None:
        Lease(self.redis, task).requeue(recheck_in=recheck_in)

    def backoff(self, failures_before: int) -> float:
        """Jitter only lengthens the wait, and by less than the next doubling, so the waits always grow."""
        return self._options.backoff(failures_before) * random.uniform(1, 1.25)

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        self._note_parse_time(claim)
        if (size := sum(map(len, outcome.output.items))) > LARGE_BYTES:
            _ITEMS_IN_MEMORY.hold(size)
            claim = self._release_connection(claim, outcome.download)
            with waiting_for_worker():
                Lease(self.redis, claim.task).wait_for_store()
        generation = self.redis.generation
        if generation != self._generation:
            # Redis may have lost its last writes, and with them some of the links that are cached as known.
            self._discovery.known.forget()
            self._generation = generation
        discovered = self._discovery.discover(claim, outcome)
        if len(discovered.candidates) > BATCH:
            claim = self._release_connection(claim, outcome.download)

        lease, candidates = Lease(self.redis, claim.task), discovered.candidates
        refused: dict[int, str] = {}
        released: list[PageTask] = []
        # One script takes at most a batch, so only the last batch goes with the commit itself.
        for number, start in enumerate(range(0, max(len(candidates), 1), BATCH)):
            batch, site = candidates[start : start + BATCH], outcome.joins_scope
            if start + BATCH < len(candidates):
                while not (reply := lease.admit(batch, batches_before=number, joins_scope=site)):
                    time.sleep(1)
            else:
                reply = lease.commit(
                    outcome.to_commit(discovered.refusals),
                    batch,
                    batches_before=number,
                    joins_scope=site,
                    left_pages=self._chains.left_pages(outcome),
                    chain_id=claim.queued.chain_id,
                    feedback=_unsent_feedback(claim, outcome.download),
                    spends_page_budget=outcome.spends_page_budget,
                    refunds_host_budget=outcome.refunds_host_budget,
                    may_log_in=outcome.may_log_in,
                    nofollow=self._discovery.nofollow_ending(outcome),
                )
            if not reply.held:
                return Receipt(committed=False, released=released)
            refused |= {start + position: reason for position, reason in reply.refused.items()}
            released += reply.released
            self._discovery.offers_variants = reply.counts_variants

        if generation == self.redis.generation:
            self._discovery.remember(discovered, refused, claim.scope_size)
        return Receipt(committed=True, released=released)

    def _release_connection(self, claim: Claim, download: Download) -> Claim:
        if feedback := _unsent_feedback(claim, download):
            Lease(self.redis, claim.task).end_fetch(feedback)
        return replace(claim, holds_connection=False)

    def _note_parse_time(self, claim: Claim) -> None:
        if claim.fetch_ended_at:
            is_quick = time.monotonic() - claim.fetch_ended_at < _QUICK_PARSE_SECONDS
            self._quick_parses = self._quick_parses + 1 if is_quick else 0


def _unsent_feedback(claim: Claim, download: Download) -> Feedback | None:
    """A fetch's feedback is sent once, by whichever call gives its connection back."""
    return feedback_from(download, claim.jar) if claim.holds_connection else None
