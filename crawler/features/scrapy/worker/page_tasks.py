"""A page's Celery task. Its thread fetches and commits, while the event loop runs Scrapy's code."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from typing import Any, Protocol

import scrapy

from crawler.engine.page_context import current_page, working_on
from crawler.engine.pipeline import TaskResult
from crawler.engine.worker.internal_errors import fail_as_our_bug, is_our_bug
from crawler.errors import LocalFault, PageError
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.event_loop import event_loop
from crawler.features.scrapy.engine.item_history import ItemHistory
from crawler.features.scrapy.engine.values import NotSerializable
from crawler.features.scrapy.engine.visit import Scheduled, Visit
from crawler.features.scrapy.worker.host_order import HostOrder, Place, wait_until_nearly_due
from crawler.features.scrapy.worker.network import Network
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.frontier.protocol import Claim, Outcome
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Download, Skipped
from crawler.model.memory_budget import waiting_for_worker
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.urls import host_of, resolve
from crawler.reasons import Reason, http_reason

log = logging.getLogger(__name__)

# A page that is parsed within this time keeps its connection until it commits, which saves a call to Redis.
_QUICK_SECONDS = 0.1
# After this time it gives its connection back, however busy the process is.
_SLOW_SECONDS = 1
# The argument of a failed request that says which of its items the pipelines have dealt with.
_HISTORIES = "(item histories)"


@dataclass(frozen=True)
class _Fetch:
    """A request that has come through the downloader middlewares, and waits to be sent."""

    request: scrapy.Request
    future: asyncio.Future[Answer]
    url: str
    # Its place among its host's requests. Without a rate, they go at once and need no order.
    place: Place | None

    def answer(self, answer: Answer) -> None:
        event_loop().call(lambda: None if self.future.done() else self.future.set_result(answer))


@dataclass(eq=False)
class _Page:
    """A visit that has begun and is not committed. It outlasts a task that puts its request back."""

    scheduled: Scheduled
    visit: Visit
    # The task that is serving it, if any.
    token: str | None
    # The event loop puts the visit's fetch here, and then None once the visit has ended.
    events: SimpleQueue[_Fetch | None] = field(default_factory=SimpleQueue)
    has_asked: bool = False
    has_ended: bool = False
    # Its lease no longer counts among the requests that are about to be sent to its host.
    is_set_aside: bool = False
    # The fetch until it is answered, and then what it got.
    fetch: _Fetch | None = None
    download: Download = field(default_factory=Download)
    # The requests that go with its commit.
    children: list[Scheduled] = field(default_factory=list)


class _Driver(Protocol):
    """What the tasks use of `WorkerDriver`."""

    crawl: Crawl
    member: RunMember
    network: Network
    most_fetches: int

    def accept(self, requests: Iterable[Scheduled]) -> list[Scheduled]: ...
    def queue_children(self, visit: Visit) -> None: ...
    def outcome_of(self, visit: Visit, claim: Claim) -> Outcome: ...
    async def prepare(self, visit: Visit) -> None: ...


class PageTasks:
    def __init__(self, driver: _Driver) -> None:
        self._driver, self._crawl, self._member = driver, driver.crawl, driver.member
        self._engine = driver.member.engine
        # By id: the requests that are queued or have failed, and the pages that have begun.
        self._scheduled: dict[int, Scheduled] = {}
        self._pages: dict[int, _Page] = {}
        # By token: the requests of the tasks that this process has sent, which saves asking Redis for them.
        self._sent: dict[str, QueuedRequest | None] = {}
        # The errors of downloads, and of items from outside any page. Only a replay can try those again.
        self.failed_without_request: dict[int, PageError] = {}
        self._order = HostOrder()
        self._lock = threading.Lock()
        self._fetch_slots = threading.Semaphore(driver.most_fetches)

    @property
    def is_serving(self) -> bool:
        return any(page.token is not None for page in self._pages.copy().values())

    def expect(self, scheduled: Scheduled) -> None:
        """Keep Scrapy's own object until its task comes, unless that may go to another process."""
        if not self._member.is_spread:
            self._scheduled.setdefault(scheduled.queued.id, scheduled)

    def note_ending(self, visit: Visit, request: scrapy.Request) -> None:
        """Free the request and all that it refers to, unless `crawlery retry` may ask for it again."""
        self._scheduled.pop(visit.queued.id, None)
        has_failed = visit.error and not isinstance(visit.error, Skipped)
        if has_failed and visit.queued.id not in self.failed_without_request:
            self.expect(Scheduled(visit.queued, request, histories=tuple(visit.histories)))

    def process(self, task: PageTask) -> TaskResult:
        lease, engine, crawl = Lease(self._engine.redis, task), self._engine, self._crawl
        if rate := crawl.options.rate:
            wait_until_nearly_due(lease, rate)
        with engine.isolation.running(alone=task.alone):
            # After the spider has closed early, its queued requests are still taken, to be skipped.
            if self._member.is_leaving or (crawl.close_reason and not crawl.closes_early):
                lease.requeue()
                return TaskResult()
            queued = self._request_of(lease)
            if not (queued and queued.attempts == task.attempts and (page := self._take_page(lease, queued))):
                return TaskResult()
            slot = engine.pages.table.add_parsing(task.token)
            try:
                # Scrapy's code may wait for anything, so `LoopWatch` replaces the limit for each page.
                with working_on(self._member.run.name, task), engine.pages.running(task, math.inf):
                    return self._serve(lease, page, Claim(task, queued, time.time()))
            except Exception as error:
                if not is_our_bug(error):
                    raise
                self._abandon(page)
                result = fail_as_our_bug(lease, error)
                self.send(result.released)
                return result
            finally:
                engine.pages.table.remove_parsing(slot)
                page.token = None

    def send(self, tasks: Sequence[PageTask]) -> None:
        if not self._member.is_spread:
            self._sent.update((task.token, task.queued) for task in tasks if task.run == self._member.run.id)
        self._engine.send(tasks)

    def _request_of(self, lease: Lease) -> QueuedRequest | None:
        """If a lease has ended since its task was sent from here, the claim or the commit finds out."""
        queued = self._sent.pop(lease.task.token, None)
        return queued if queued and queued.id in self._scheduled and not lease.task.attempts else lease.peek()

    def _take_page(self, lease: Lease, queued: QueuedRequest) -> _Page | None:
        token = lease.task.token
        with self._lock:
            if not (page := self._pages.get(queued.id)):
                return self._begin(lease, queued)
            if page.token is None:
                page.token = token
                return page
        # The task has arrived twice, or else its lease is new and the task of the old one has not noticed.
        if page.token != token:
            lease.requeue(recheck_in=1)
        return None

    def _begin(self, lease: Lease, queued: QueuedRequest) -> _Page | None:
        visit = Visit(queued)
        try:
            scheduled = self._scheduled.get(queued.id) or self._restored(queued)
        except PageError as error:
            scheduled, visit.error = Scheduled(queued, scrapy.Request("data:,")), error
        if not scheduled:
            lease.requeue()
            self._member.give_way("Redis has lost some of the run's latest writes")
            return None
        visit.answers, visit.earlier_histories = list(scheduled.answers), list(scheduled.histories)
        visit.is_in_same_process = bool(scheduled.histories)
        page = self._pages[queued.id] = _Page(scheduled, visit, lease.task.token, has_ended=bool(visit.error))
        if not page.has_ended:
            event_loop().start(self._visit(page, lease.task))
        return page

    def _restored(self, queued: QueuedRequest) -> Scheduled | None:
        """A request that this process has not scheduled. None if only a replay can make it again."""
        if self._crawl.close_reason:
            raise Skipped(Reason.SPIDER_CLOSED)
        if error := self.failed_without_request.get(queued.id):
            raise PageError(
                error.reason, "it can be retried once the crawl has finished", status=error.status
            )
        try:
            request = self._crawl.requests.restore(queued)
        except Exception as problem:
            detail = f"the request cannot be made again: {self._crawl.describe(problem)}"
            raise PageError(Reason.PARSER_ERROR, detail) from None
        if request is None and self._crawl.resumes:
            detail = "it had a value that could not be stored, and was lost when the crawl stopped"
            raise PageError(Reason.UNSUPPORTED, detail)
        histories = tuple(map(ItemHistory.from_json, queued.request.arguments.get(_HISTORIES, ())))
        return None if request is None else Scheduled(queued, request, histories=histories)

    async def _visit(self, page: _Page, task: PageTask) -> None:
        try:
            with working_on(self._member.run.name, task):
                await self._driver.prepare(page.visit)
                await self._crawl.visit(page.visit, page.scheduled.next_try or page.scheduled.request)
        except Exception as error:
            page.visit.fail(PageError(Reason.INTERNAL_ERROR, self._crawl.describe(error)))
        finally:
            page.events.put(None)

    async def fetch(self, visit: Visit, request: scrapy.Request) -> Answer | None:
        """Have the visit's own task fetch its request. None if there is no such task."""
        page = self._pages.get(visit.queued.id)
        if not page or page.visit is not visit or page.has_asked:
            return None
        page.has_asked = True
        # A middleware may have changed the URL, and the turn is taken at the host that gets the request.
        url = resolve(request.url) or visit.queued.url
        place = self._order.take_place(host_of(url)) if self._crawl.options.rate else None
        fetch = _Fetch(request, asyncio.Future(), url, place)
        page.events.put(fetch)
        return await fetch.future

    def _serve(self, lease: Lease, page: _Page, claim: Claim) -> TaskResult:
        began_at = time.monotonic()
        while not page.has_ended:
            if page.fetch:
                if not (claimed := self._fetch(lease, page, page.fetch)):
                    # Its middlewares have run, so it waits for the next task, unless that may go elsewhere.
                    if self._member.is_spread:
                        self._abandon(page)
                    return TaskResult()
                claim, page.fetch = claimed, None
            busy_before = time.process_time()
            try:
                with waiting_for_worker():
                    page.fetch = page.events.get(timeout=_QUICK_SECONDS)
                page.has_ended = not page.fetch
            except Empty:
                # In a process that is busy all the time, the visit is only waiting for its turn.
                is_busy = time.process_time() - busy_before > _QUICK_SECONDS / 2
                if not is_busy or time.monotonic() - began_at > _SLOW_SECONDS:
                    claim = self._while_slow(lease, page, claim)
                # A middleware may be waiting for a request that will not come before the next start.
                if self._member.has_given_up or (
                    self._member.is_leaving and page.is_set_aside and not page.has_asked
                ):
                    lease.requeue()
                    return TaskResult()
                if self._is_kept_by_middleware(page, time.monotonic() - began_at, is_busy=is_busy):
                    # The middleware may be waiting for a later request, which this one must not keep back.
                    page.is_set_aside = True
                    lease.hold(self._engine.worker, self._driver.network.frontier.allowed_seconds)
        if page.visit.next_try is not None and self._keep_next_try(lease, page, claim, page.visit.next_try):
            return self._retry(page, claim)
        return self._commit(page, claim)

    def _is_kept_by_middleware(self, page: _Page, seconds: float, *, is_busy: bool) -> bool:
        """A middleware that waits for a download, such as robots.txt, needs no later request."""
        is_waiting = not (page.has_asked or page.is_set_aside or self._crawl.has_side_visits)
        rate = self._crawl.options.rate
        has_lost_turn = not is_busy and (not rate or seconds > 1 / rate)
        return is_waiting and (has_lost_turn or seconds > _SLOW_SECONDS)

    def _fetch(self, lease: Lease, page: _Page, fetch: _Fetch) -> Claim | None:
        """Wait for the host's turn, and answer the fetch. None if the request is no longer this task's."""
        network, task = self._driver.network, lease.task
        downloader, crawl_delay = network.downloader_for(task), network.crawl_delays.get(host_of(fetch.url))
        with waiting_for_worker(), ExitStack() as while_fetching:
            with fetch.place.after_previous() if fetch.place else nullcontext():
                while_fetching.enter_context(self._fetch_slots)
                claim = network.frontier.claim(replace(task, url=fetch.url), crawl_delay)
            if not claim:
                return None
            if claim.error:
                page.visit.is_abandoned = claim.error.reason != Reason.HOST_DOWN
                answer = Answer(Download(error=claim.error), claim.started_at)
            else:
                answer = network.fetch_claimed(fetch.request, claim, downloader)
        if isinstance(answer.download.error, LocalFault):
            lease.requeue_after(answer.download.error)
            return None
        page.download = answer.download
        fetch.answer(answer)
        return replace(claim, task=task)

    def abandon_unserved(self) -> None:
        """End the visits that wait for a task which will not come, or they would keep the spider open."""
        with self._lock:
            for page in [page for page in self._pages.copy().values() if page.token is None and page.fetch]:
                self._abandon(page)

    def _abandon(self, page: _Page) -> None:
        self._pages.pop(page.visit.queued.id, None)
        page.visit.is_abandoned = True
        if page.fetch:
            page.fetch.answer(Answer(Download(error=Skipped(Reason.SPIDER_CLOSED)), time.time()))

    def _while_slow(self, lease: Lease, page: _Page, claim: Claim) -> Claim:
        """Let go of what the visit may itself be waiting for: its host's connection, and its new requests."""
        if not self._crawl.resumes:
            self._driver.queue_children(page.visit)
        if claim.holds_connection:
            lease.end_fetch(feedback_from(page.download))
        return replace(claim, holds_connection=False)

    def _keep_next_try(self, lease: Lease, page: _Page, claim: Claim, request: scrapy.Request) -> bool:
        """Scrapy's request for another try takes the place of the first. False if it cannot be stored."""
        visit = page.visit
        try:
            if self._crawl.resumes:
                extras = self._crawl.scheduler.stored_form(request).extras()
                lease.replace_request(_with_extras(claim.queued, extras))
        except NotSerializable as error:
            visit.fail(PageError(Reason.UNSUPPORTED, str(error)))
            return False
        self._scheduled.pop(visit.queued.id, None)
        self.expect(replace(page.scheduled, answers=tuple(visit.answers), next_try=request))
        return True

    def _retry(self, page: _Page, claim: Claim) -> TaskResult:
        visit, response = page.visit, page.visit.download.response
        self._driver.queue_children(visit)
        reason = (
            http_reason(response.status) if response and response.status >= 300 else Reason.RETRY_REQUESTED
        )
        visit.error = visit.download.error or PageError(reason)
        outcome = replace(visit.outcome(claim), should_retry=True)
        del self._pages[visit.queued.id]
        return TaskResult(outcome, retry_in=self._driver.network.frontier.retry(claim, outcome))

    def _commit(self, page: _Page, claim: Claim) -> TaskResult:
        driver, visit, is_spread = self._driver, page.visit, self._member.is_spread
        page.children += driver.accept(visit.take_children())
        if self._crawl.resumes and visit.error and visit.histories:
            arguments = claim.queued.request.arguments | {
                _HISTORIES: [one.to_json() for one in visit.histories]
            }
            claim = replace(claim, queued=_with_extras(claim.queued, {"arguments": arguments}))
        candidates = [child.candidate(claim.task.token) for child in page.children]
        outcome = replace(driver.outcome_of(visit, claim), candidates=candidates)
        receipt = driver.network.frontier.commit(claim, outcome)
        # Results that came too late are committed by the request's next task, so the pipelines see them once.
        if receipt.committed or is_spread:
            self.note_ending(visit, page.scheduled.request)
            del self._pages[visit.queued.id]
        if is_spread and not receipt.committed:
            event_loop().call(self._crawl.scheduler.forget_seen)
        self.send(receipt.released)
        if outcome.record.outcome == "failed":
            log.info("failed with %s", outcome.error, extra=current_page.get())
        return TaskResult(outcome, receipt.committed)


def _with_extras(queued: QueuedRequest, extras: dict[str, Any]) -> QueuedRequest:
    return replace(queued, extras=queued.extras | extras)
