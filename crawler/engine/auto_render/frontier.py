"""Passing a request on to a worker that has a browser, in place of committing what a plain fetch gave."""

from dataclasses import replace

from crawler.engine.auto_render.memory import RenderMemory
from crawler.engine.auto_render.signs import find_render_sign
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.spider_hooks import page_of
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.parsing.page import Page
from crawler.reasons import Reason

# A parser may fail in these ways because its page is empty.
_PARSER_FAILURES = (Reason.PARSER_ERROR, Reason.MISSING_FIELD, Reason.RETRY_REQUESTED)


class RenderedWhenNeeded(FrontierWrapper):
    """This wraps all the features, so that none of them sees a shell, or takes two shells for one page."""

    def __init__(self, inner: Frontier, crawl: LoadedCrawl, memory: RenderMemory) -> None:
        super().__init__(inner)
        self._crawl, self._memory = crawl, memory

    def claim(self, task: PageTask) -> Claim | None:
        queued = self.peek(task) if self._memory.always_needs_browser(task.url) else None
        if queued and _may_be_moved(queued):
            Lease(self._crawl.redis, task).requeue_as(replace(queued, queue="render"))
            return None
        return self.inner.claim(task)

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        queued = claim.queued
        if queued.is_rendered:
            self._note_rendered(queued, outcome)
        elif _may_be_moved(queued) and self._needs_browser(claim, outcome):
            self._pass_to_browser(claim, outcome)
            return Receipt(committed=False)
        return self.inner.commit(claim, outcome)

    def _note_rendered(self, queued: QueuedRequest, outcome: Outcome) -> None:
        if (sign := self._memory.take_sign(queued.id)) and not outcome.download.error:
            has_changed = sign.is_changed_in(outcome.page, outcome.output)
            self._memory.note_rendered(queued.url, sign, has_changed=has_changed)

    def _needs_browser(self, claim: Claim, outcome: Outcome) -> bool:
        if not (page := self._parsed_page(claim, outcome)):
            return False
        looks_for_values = self._crawl.spider.looks_for_values(self._crawl.options)
        if not (sign := find_render_sign(page, outcome.output if looks_for_values else None)):
            self._memory.note_plain(page.url)
            return False
        if is_worth := self._memory.is_worth_rendering(page.url, sign):
            self._memory.keep_sign(claim.queued.id, sign)
        return is_worth

    def _parsed_page(self, claim: Claim, outcome: Outcome) -> Page | None:
        response = outcome.download.response
        if response and outcome.record.reason in _PARSER_FAILURES:
            return page_of(claim, response, self._crawl.options)
        return outcome.page

    def _pass_to_browser(self, claim: Claim, outcome: Outcome) -> None:
        lease = Lease(self._crawl.redis, claim.task)
        if claim.holds_connection:
            # A session's cookies stay out of the run's own jar.
            download = replace(outcome.download, cookies=()) if claim.session else outcome.download
            lease.end_fetch(feedback_from(download, claim.jar))
        lease.requeue_as(replace(claim.queued, queue="render"))


def _may_be_moved(queued: QueuedRequest) -> bool:
    """The spider has left it open, and it is safe to send twice."""
    is_plain = queued.queue == "fetch" and queued.request.render is None and queued.request.method == "GET"
    return is_plain and not (queued.is_file or queued.is_sitemap)
