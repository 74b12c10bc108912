"""Ending the built-in spider's traps: a claim may be skipped, and a commit counts its page."""

import time
from dataclasses import replace
from functools import partial

from crawler.engine.crawls import LoadedCrawl
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.model.download import Downloader, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.request import Request
from crawler.model.urls import site_of
from crawler.reasons import Reason
from crawler.traps import rules, tallies
from crawler.traps.effort import Efforts, SiteEffort
from crawler.traps.examination import Examination, Findings
from crawler.traps.redis_store import Tally, TrapStore
from crawler.traps.rules import Doubt
from crawler.traps.second_fetch import SecondFetch
from crawler.traps.suspects import is_exempt, is_suspect
from crawler.traps.visit import Visit


class SkippingFrontier(FrontierWrapper):
    """Serves one task."""

    def __init__(self, inner: Frontier, downloader: Downloader, crawl: LoadedCrawl, efforts: Efforts) -> None:
        super().__init__(inner)
        self._downloader, self._crawl, self._efforts = downloader, crawl, efforts
        self._is_linked_from_new_page = False

    @property
    def _store(self) -> TrapStore:
        return TrapStore(self._crawl.redis, self._crawl.run.id)

    def _site(self, url: str) -> SiteEffort:
        return self._efforts.for_site(self._crawl.run.id, site_of(url))

    def _visit(self, queued: QueuedRequest) -> Visit:
        doubt = None if self._is_linked_from_new_page else Doubt.of(queued)
        return Visit.of(queued, doubt, self._site(queued.url).session_names)

    def claim(self, task: PageTask) -> Claim | None:
        # Looking before the claim means that thousands of skipped requests use none of the host's rate.
        if self._efforts.has_empty_pages(task.run, site_of(task.url)):
            queued = self.peek(task)
            if queued and (skipped := self._judge(queued)):
                return Claim(task, queued, time.time(), skipped)
            return self.inner.claim(task)
        claim = self.inner.claim(task)
        if claim and not claim.error and Doubt.of(claim.queued):
            self._site(task.url).has_empty_pages = True
            return replace(claim, error=self._judge(claim.queued))
        return claim

    def _judge(self, queued: QueuedRequest) -> Skipped | None:
        if queued.role != "page" or queued.chain or queued.extras.get("priority") == rules.RETRIED_BY_USER:
            return None
        may_be_skipped = Doubt.of(queued) or self._site(queued.url).session_names
        if not may_be_skipped or is_exempt(queued.url, self._crawl.options):
            return None
        visit = self._visit(queued)
        history = self._store.history(visit)
        self._is_linked_from_new_page = history.is_linked_from_new_page
        if rules.is_needless_copy(history):
            return Skipped(Reason.TRAP, rules.session_pattern(visit.url))
        if visit.doubt and rules.is_trap(visit.url, visit.doubt, queued.depth, history):
            return Skipped(Reason.TRAP, visit.url.pattern)
        return None

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        queued, urls = claim.queued, outcome.output.urls
        if outcome.record.reason == Reason.TRAP:
            return self._commit_skipped(claim, outcome)
        if queued.extras.get("priority", 0) < 0 or is_suspect(queued, self._crawl.options):
            claim, findings = self._examine(claim, outcome)
        elif urls and self._efforts.has_empty_pages(claim.task.run, site_of(queued.url)):
            findings = Findings(Tally(is_new=True, links=urls))
        else:
            return self.inner.commit(claim, outcome)
        # This comes first, or the run could finish before the skipped requests are queued again.
        released = self._count(outcome, findings.tally) if findings.tally else []
        receipt = self.inner.commit(claim, self._with_priorities(outcome, findings.priorities))
        return replace(receipt, released=[*released, *receipt.released])

    def _commit_skipped(self, claim: Claim, outcome: Outcome) -> Receipt:
        queued, pattern = claim.queued, outcome.record.detail or ""
        self._store.note_trap(pattern, queued.url, queued if self._visit(queued).series else None)
        receipt = self.inner.commit(claim, outcome)
        # New content may have turned up since the claim, too early for its task to queue this one again.
        if receipt.committed and not self._judge(queued):
            return replace(receipt, released=[*receipt.released, *self._store.queue_again([queued])])
        return receipt

    def _examine(self, claim: Claim, outcome: Outcome) -> tuple[Claim, Findings]:
        page, visit = outcome.page, self._visit(claim.queued)
        if not (page and page.is_html):
            return claim, Findings(tallies.of_other_answer(visit, outcome.record) if visit.doubt else None)
        second_fetch = SecondFetch(self._crawl, self.inner, self._downloader, claim)
        examination = Examination(
            visit,
            self._site(page.url),
            self._efforts.for_pattern(claim.task.run, visit.url.pattern),
            self._store,
            partial(second_fetch.page, outcome.download),
        )
        findings = examination.findings(page, outcome.output.urls)
        return second_fetch.claim, findings

    def _count(self, outcome: Outcome, tally: Tally) -> list[PageTask]:
        """Count the page, and queue the skipped requests again that it speaks for."""
        page, output = outcome.queued, outcome.output
        counted = self._store.count(self._visit(page), tally)
        self._site(page.url).has_empty_pages |= counted.site_has_empty_pages
        links = [
            QueuedRequest(
                url,
                queue=page.queue,
                depth=page.depth + 1,
                referrer=page.url,
                seed=page.seed or page.url,
                parent=outcome.record.id,
                referrer_policy=output.link_policies.get(url, output.referrer_policy),
                is_nofollow=url in output.nofollow_urls,
            )
            for url in counted.skipped_links
        ]
        return self._store.queue_again([*links, *counted.waiting])

    def _with_priorities(self, outcome: Outcome, priorities: dict[str, int]) -> Outcome:
        if not priorities:
            return outcome
        urls, requests = [], list(outcome.output.requests)
        for url in outcome.output.urls:
            if url in priorities and not is_exempt(url, self._crawl.options):
                requests.append(Request.restore(url, {"priority": priorities[url]}))
            else:
                urls.append(url)
        return replace(outcome, output=replace(outcome.output, urls=urls, requests=requests))
