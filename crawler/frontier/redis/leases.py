"""What a task does with its lease. Each method runs one script, and is safe to repeat."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from crawler.errors import LocalFault, PageError
from crawler.frontier.candidates import Candidate
from crawler.frontier.discovery import NofollowEnding
from crawler.frontier.protocol import NO_ACCESS, Access
from crawler.frontier.redis.batching import Call
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, milliseconds
from crawler.frontier.redis.layout import CRASHES_BEFORE_ALONE, Key
from crawler.frontier.redis.outbox import pack
from crawler.http.cookies import cookie_site
from crawler.model.cookie import Cookie
from crawler.model.hot_path import quick_dataclass
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Commit, can_be_retried
from crawler.model.urls import host_of, origin_of
from crawler.reasons import Reason

# How long a host's requests wait after one of them has met a fault of this machine.
_LOCAL_FAULT_SECONDS = 1


@quick_dataclass
class ClaimReply:
    """lua/claim.lua explains the verdicts. The fields after `wait_seconds` come only with "go"."""

    verdict: Literal["go", "wait", "requeued", "stale", "down", "dropped", "closed", "crashed"]
    wait_seconds: float = 0
    entry: str = ""
    jar: Sequence[Cookie] = ()
    access: Access = NO_ACCESS
    scope_size: int = 0
    may_have_logged_in: bool = False
    is_on_strangers_site: bool = False


@quick_dataclass
class AdmitReply:
    # False if the lease had been lost, so that nothing changed.
    held: bool
    # The reasons of the candidates that were refused, by their positions.
    refused: dict[int, str]
    released: list[PageTask]
    # False once the run has stopped counting differing duplicates.
    counts_variants: bool = True


@quick_dataclass
class Lease:
    """One task's hold on one request."""

    redis: RedisConnection
    task: PageTask

    def script(self, name: str, /, *blobs: bytes, **arguments: object) -> dict[str, Any]:
        task = self.task
        return self.redis.script(
            name, *blobs, token=task.token, attempts=task.attempts, owner=task.owner, **arguments
        )

    def batched(self, name: str, /, *blobs: bytes, **arguments: Any) -> dict[str, Any]:
        """Run one of the scripts in lua/batch.lua. An argument that is false is left out."""
        task = self.task
        given = {key: value for key, value in arguments.items() if value is not None and value is not False}
        given |= {"script": name, "token": task.token, "attempts": task.attempts, "owner": task.owner}
        return self.redis.batcher.run(Call(given, blobs, arguments.get("candidates", ())))

    def peek(self) -> QueuedRequest | None:
        entry = self.redis.field(self.redis.key(Key.LEASE, token=self.task.token), "entry")
        return QueuedRequest.decode(entry.decode()) if entry else None

    def claim(
        self,
        url: str,
        *,
        worker: str,
        allowed_seconds: float,
        may_wait: bool,
        crawl_delay: float | None = None,
        site: str = "",
    ) -> ClaimReply:
        """Ask to fetch `url` now. It is the request's own URL, or one on the way to its robots.txt.

        If a `site` is given, the reply says whether it is outside the scope.
        """
        host = host_of(url)
        reply = self.batched(
            "claim",
            host=host,
            origin=origin_of(url),
            cookie_site=cookie_site(host),
            site=site or None,
            worker=worker,
            allowed_time=milliseconds(allowed_seconds),
            may_wait=may_wait,
            delay=None if crawl_delay is None else milliseconds(crawl_delay),
        )
        if reply["verdict"] != "go":
            return ClaimReply(reply["verdict"], reply.get("wait", 0) / 1000)
        jar = [Cookie.from_json(text) for text in reply["cookies"]]
        access = Access(reply["is_private_seed"], reply.get("credentials"))
        return ClaimReply(
            "go",
            entry=reply["entry"],
            jar=jar,
            access=access,
            scope_size=reply["scope_size"],
            may_have_logged_in="may_have_logged_in" in reply,
            is_on_strangers_site="is_on_strangers_site" in reply,
        )

    def seconds_to_turn(self) -> float:
        return float(self.script("time_to_turn")["wait"]) / 1000

    def hold(self, worker: str, allowed_seconds: float) -> bool:
        """Run the spider's code without using up a turn of the host. Returns False if the lease is lost."""
        reply = self.script("hold_lease", worker=worker, allowed_time=milliseconds(allowed_seconds))
        return bool(reply["held"])

    def end_fetch(self, feedback: Feedback, *, will_claim_again: bool = False) -> None:
        self.batched("end_fetch", feedback=feedback.to_lua(), will_claim_again=will_claim_again)

    def take_page(self, fingerprint: str, chain_id: int | None) -> bool:
        return bool(self.script("take_page", fingerprint=fingerprint, chain=str(chain_id))["taken"])

    def wait_for_turn(self, url: str, seconds: float) -> None:
        """Wait until the host is due for the answer to a 401, over a connection that the task still holds."""
        deadline = time.monotonic() + seconds
        while wait := self.script("take_turn", host=host_of(url)).get("wait"):
            if time.monotonic() + wait / 1000 > deadline:
                detail = "the host was not due in time for the login's second request; --timeout allows more"
                error = PageError(Reason.TIMEOUT, detail, status=401, retryable=True)
                error.was_not_sent = True
                raise error
            time.sleep(wait / 1000)
        if wait is None:
            raise PageError(Reason.LEASE_LOST, retryable=True)

    def borrow(self, host: str, loan: str, seconds: float, crawl_delay: float | None) -> float | None:
        """Ask for one more connection. Returns the seconds to wait, 0 once it is lent, or None if stale."""
        delay = None if crawl_delay is None else milliseconds(crawl_delay)
        reply = self.script("borrow", host=host, loan=loan, duration=milliseconds(seconds), delay=delay)
        return reply["wait"] / 1000 if "wait" in reply else None

    def end_loan(self, host: str, loan: str, feedback: Feedback, seconds: float) -> None:
        self.script(
            "end_loan", host=host, loan=loan, feedback=feedback.to_lua(), duration=milliseconds(seconds)
        )

    def requeue(
        self,
        *,
        hold_seconds: float | None = None,
        recheck_in: float | None = None,
        spider_problem: str | None = None,
        local_fault: str | None = None,
    ) -> None:
        """Put the request back without spending an attempt.

        `hold_seconds` delays all of its host's requests, and `recheck_in` only those that are still queued.
        """
        self.script(
            "requeue",
            hold=hold_seconds and milliseconds(hold_seconds),
            recheck_in=recheck_in and milliseconds(recheck_in),
            spider_problem=spider_problem,
            local_fault=local_fault,
        )

    def note_form_sent(self) -> None:
        """Call this before a form is sent. If the task then dies, the next one fails the request instead.

        Raises PageError if the lease is lost, since the task that has it now may send the form.
        """
        if not self._set_form_note(True):
            raise PageError(Reason.LEASE_LOST, retryable=True)

    def forget_form_sent(self) -> None:
        """Let the next try send the form, since the site has not acted on it or the spider asks for that."""
        self._set_form_note(False)

    def _set_form_note(self, may_have_sent_form: bool) -> bool:
        queued = self.peek()
        return queued is not None and self.replace_request(
            replace(queued, may_have_sent_form=may_have_sent_form)
        )

    def replace_request(self, queued: QueuedRequest) -> bool:
        """Change the request for its later tries too. Returns False if the lease is lost."""
        return bool(self.script("replace_entry", entry=queued.encode())["held"])

    def requeue_for_browser(self) -> None:
        """Put a plain request back for a worker that has a browser, which still fetches it without one."""
        if queued := self.peek():
            self.requeue_as(replace(queued, queue="render", extras=queued.extras | {"render": False}))

    def requeue_as(self, for_browser: QueuedRequest) -> None:
        """Put the request back in its form for the "render" queue."""
        self.script("requeue", new_entry=for_browser.encode())

    def requeue_after(self, fault: LocalFault) -> None:
        self.requeue(hold_seconds=_LOCAL_FAULT_SECONDS, local_fault=fault.detail)

    def wait_for_store(self) -> None:
        """Wait while the outbox is full. The pages in flight could otherwise fill Redis with large items."""
        while self.redis.script("outbox_full", run=self.task.run)["full"]:
            time.sleep(0.1)

    def retry(self, feedback: Feedback | None, backoff_seconds: float) -> float | None:
        """Spend an attempt. Returns the task's countdown, or None if the frontier does the waiting."""
        reply = self.script(
            "retry", feedback=feedback and feedback.to_lua(), backoff=milliseconds(backoff_seconds)
        )
        return reply["countdown"] / 1000 if "countdown" in reply else None

    def admit(
        self, candidates: Sequence[Candidate], *, batches_before: int, joins_scope: str | None = None
    ) -> AdmitReply | None:
        """Offer one batch of candidates ahead of the commit. Returns None while Redis is full."""
        payload, _ = pack(Commit(0, referrer=self.task.url))
        reply = self.script(
            "admit", payload, batches=batches_before, candidates=candidates, joins_scope=joins_scope
        )
        return None if reply.get("full") else _admit_reply(reply)

    def commit(
        self,
        commit: Commit,
        candidates: Sequence[Candidate] = (),
        *,
        batches_before: int = 0,
        joins_scope: str | None = None,
        left_pages: Sequence[str] = (),
        chain_id: int | None = None,
        feedback: Feedback | None = None,
        spends_page_budget: bool = False,
        refunds_host_budget: bool = False,
        may_log_in: bool = False,
        nofollow: NofollowEnding | None = None,
        release: bool = True,
    ) -> AdmitReply:
        """End the request. With `release`, also lease whatever has come due."""
        record = commit.record
        assert record is not None
        reply = self.batched(
            "commit",
            *pack(commit),
            id=str(record.id) if can_be_retried(record.outcome, record.reason) else None,
            outcome=record.outcome,
            reason=record.reason,
            items=len(commit.items),
            candidates=candidates,
            batches=batches_before,
            joins_scope=joins_scope,
            left_pages=left_pages or None,
            chain=str(chain_id) if chain_id else None,
            feedback=feedback and feedback.to_lua(),
            spends_page_budget=spends_page_budget,
            refunds_host_budget=refunds_host_budget,
            may_log_in=may_log_in,
            nofollow=nofollow,
            release=release,
        )
        self.redis.committed_at = time.monotonic()
        return _admit_reply(reply)


def _admit_reply(reply: dict[str, Any]) -> AdmitReply:
    refused = dict(reply.get("refused", ()))
    return AdmitReply(reply["held"], refused, released_tasks(reply), reply.get("counts_variants", True))


def released_tasks(reply: dict[str, Any]) -> list[PageTask]:
    """The tasks for the leases that a script has started."""
    tasks = []
    for token, run, version, entry, queue in reply.get("released", ()):
        queued = QueuedRequest.decode(entry)
        # With any more crashes, it fails without being run.
        alone = queued.crashes == CRASHES_BEFORE_ALONE
        tasks.append(
            PageTask(
                token, run, version, queued.url, queued.attempts, alone, queue, queued.parent_task, queued
            )
        )
    return tasks
