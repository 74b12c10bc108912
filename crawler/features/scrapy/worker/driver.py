"""The driver that Scrapy's engine has in a worker. It sends each request to the replay or to the frontier."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import scrapy

from crawler.features.archive.recording import capture_of
from crawler.features.scrapy.engine.answers import Answer
from crawler.features.scrapy.engine.crawl import Crawl
from crawler.features.scrapy.engine.crawl_state import LoadedSpider
from crawler.features.scrapy.engine.replay import Replay
from crawler.features.scrapy.engine.requests import NO_NETWORK
from crawler.features.scrapy.engine.visit import Scheduled, Visit
from crawler.features.scrapy.settings import overrides_for
from crawler.features.scrapy.worker.given_seeds import GivenSeeds
from crawler.features.scrapy.worker.network import Network
from crawler.features.scrapy.worker.page_tasks import PageTasks
from crawler.features.scrapy.worker.recorder import Recorder
from crawler.features.scrapy.worker.response_log import ResponseLog, attachments_for
from crawler.features.scrapy.worker.run_member import RunMember
from crawler.frontier.identity import LATEST_IDENTITY, identity_rules
from crawler.frontier.protocol import Claim, Outcome
from crawler.frontier.redis.dedicated import Report
from crawler.model.queued_request import QueuedRequest
from crawler.spiders.spider import Spider

_MOST_FETCHES = 128
_MOST_BROWSER_PAGES = 4


class WorkerDriver:
    """Make this on the event loop."""

    def __init__(self, loaded: LoadedSpider, spider: Spider, member: RunMember, log: ResponseLog) -> None:
        self.member, self._log, config = member, log, member.run.config
        self.crawl = crawl = Crawl(
            loaded, self, config.options, overrides_for(config.given_options, config.options)
        )
        crawl.is_starting, crawl.is_replaying = True, bool(log.times)
        crawl.pipelines.given = set() if log.unvisited else None
        self.network = Network(member, spider, crawl)
        self.recorder = Recorder(
            member.membership,
            lambda tasks: self.tasks.send(tasks),
            lambda visit: self.outcome_of(visit, visit.own_claim()),
            config.options,
        )
        self.replay = Replay(crawl, self.recorder.is_behind)
        self.seeds = GivenSeeds(member, crawl, self.recorder)
        self.most_fetches = min(
            crawl.crawler.settings.getint("CONCURRENT_REQUESTS") or _MOST_FETCHES, _MOST_FETCHES
        )
        self.tasks = PageTasks(self)
        self._log_reader = ThreadPoolExecutor(1)
        self._downloaders = ThreadPoolExecutor(self.most_fetches)
        self._renderers = ThreadPoolExecutor(_MOST_BROWSER_PAGES)

    def report(self) -> Report:
        # The site must not get new requests before the spider has the cookies that the logged ones set.
        is_replaying = self.replay.is_running or (bool(self._log.times) and self.replay.waits_for_start)
        return Report(
            seeds_taken=self.seeds.recorded, holds_queue=is_replaying, closes_run=self.crawl.closes_early
        )

    def is_run_idle(self) -> bool:
        """Whether the frontier has nothing more to lease, even with all that this process has scheduled."""
        # The recorder is looked at first, since it counts a call before it lets go of what that has sent.
        is_sent, progress = self.recorder.is_empty, self.member.progress
        return is_sent and progress.recorded >= self.member.membership.recorded and progress.has_no_work

    def accept(self, requests: Iterable[Scheduled]) -> list[Scheduled]:
        """Send the logged requests to the replay, and return the others, which must be queued."""
        others = []
        for scheduled in requests:
            if (order := self._log.times.get(scheduled.queued.id)) is not None:
                self.replay.add(scheduled, order)
            else:
                others.append(scheduled)
                self.tasks.expect(scheduled)
        return others

    def queue_children(self, visit: Visit) -> None:
        """Queue what a visit has scheduled so far, without waiting for a task's commit."""
        for child in self.accept(visit.take_children()):
            self.recorder.add(child)

    def outcome_of(self, visit: Visit, claim: Claim) -> Outcome:
        outcome, options = visit.outcome(claim), self.crawl.options
        if options.archive and visit.has_fetched and not visit.is_abandoned:
            capture = capture_of(claim, outcome, identity_rules(LATEST_IDENTITY, options))
            outcome = replace(outcome, capture=capture)
        if self.crawl.resumes and visit.kind != "page":
            # Only the code that made it could use another try, and there is no replay to run that again.
            outcome = replace(outcome, record=replace(outcome.record, request=None))
        attachments = {} if self.crawl.resumes else attachments_for(visit, self.crawl.values)
        return replace(outcome, output=replace(outcome.output, attachments=attachments))

    # The methods below are those of `Driver`.

    def schedule(self, scheduled: Scheduled) -> None:
        if self.accept([scheduled]):
            self.recorder.add(scheduled)

    def has_queued_requests(self) -> bool:
        return not self.recorder.is_empty or self.member.progress.queued > 0 or self.replay.is_running

    def has_work(self) -> bool:
        progress = self.member.progress
        awaits_seeds = progress.is_seeding or progress.seeds_taken < progress.seeds_given
        # Requests that a spent budget leaves queued count too, since the budget gives its own reason.
        has_requests = progress.queued > 0 or self.replay.has_work or not self.is_run_idle()
        return self.crawl.is_starting or awaits_seeds or has_requests

    async def prepare(self, visit: Visit) -> None:
        if self._log.has(visit.queued.id):
            await asyncio.wrap_future(self._log_reader.submit(self._log.load, visit, self.crawl.values))

    async def fetch(self, visit: Visit, request: scrapy.Request) -> Answer:
        is_rendered = self.network.is_rendered(visit, request)
        if not is_rendered and (answer := await self.tasks.fetch(visit, request)):
            return answer
        threads = self._renderers if is_rendered else self._downloaders
        return await asyncio.wrap_future(threads.submit(self.network.fetch_when_due, visit, request))

    def end(self, visit: Visit) -> None:
        if visit.request is not None:
            self.tasks.note_ending(visit, visit.request)
        elif visit.error:
            self.tasks.failed_without_request[visit.queued.id] = visit.error
        self.queue_children(visit)
        if visit.kind != "item" or visit.histories or visit.error:
            self.recorder.add(visit)

    async def before_close(self) -> None:
        """A spider that remembers its work elsewhere may skip a logged page, whose items must still count."""
        for id in sorted(self._log.unvisited, key=self._log.unvisited.__getitem__):
            async with self.crawl.side_visit(Visit(QueuedRequest(NO_NETWORK, hop_id=id), "item")) as visit:
                await self.crawl.pipelines.restore(visit)
