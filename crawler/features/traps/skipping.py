"""Ending the built-in spider's traps: a claim may be skipped, and a commit counts its page."""

from functools import partial

from crawler.engine.additions import Additions
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageHooks, PageWork
from crawler.features.traps import rules, tallies
from crawler.features.traps.effort import Efforts, SiteEffort
from crawler.features.traps.examination import Assessment, Examination
from crawler.features.traps.redis_store import Tally, TrapStore
from crawler.features.traps.rules import Doubt
from crawler.features.traps.second_fetch import SecondFetch
from crawler.features.traps.suspects import has_rearranging_links, is_exempt, is_suspect, may_be_in_chain
from crawler.features.traps.visit import Visit
from crawler.frontier.protocol import Outcome
from crawler.model.download import Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.urls import site_of
from crawler.reasons import Reason

# The key of a task's note that a page with new content has linked to its request, which lifts any doubt.
_IS_TRUSTED = "linked from a new page"


class SkippingHooks(PageHooks):
    def __init__(self, crawl: LoadedCrawl) -> None:
        self._crawl, self._efforts, self._store = crawl, Efforts(), TrapStore(crawl.redis, crawl.run.id)

    def _site(self, url: str) -> SiteEffort:
        return self._efforts.for_site(site_of(url))

    def _visit(self, work: PageWork, queued: QueuedRequest) -> Visit:
        doubt = None if work.notes.get(_IS_TRUSTED) else Doubt.of(queued)
        return Visit.of(queued, doubt, self._site(queued.url).session_names)

    def before_claim(self, work: PageWork) -> Skipped | None:
        """Looking before the claim means that thousands of skipped requests use none of the host's rate."""
        queued = self._efforts.has_empty_pages(site_of(work.task.url)) and work.frontier.peek(work.task)
        return self._judge(work, queued) if queued else None

    def _judge(self, work: PageWork, queued: QueuedRequest) -> Skipped | None:
        if queued.role != "page" or queued.chain or queued.extras.get("priority") == rules.RETRIED_BY_USER:
            return None
        may_be_skipped = Doubt.of(queued) or self._site(queued.url).session_names
        if not may_be_skipped or is_exempt(queued.url, self._crawl.options):
            return None
        visit = self._visit(work, queued)
        history = self._store.history(visit)
        work.notes[_IS_TRUSTED] = history.is_linked_from_new_page
        if rules.is_needless_copy(history):
            return Skipped(Reason.TRAP, rules.session_pattern(visit.url))
        if visit.doubt and rules.is_trap(visit.url, visit.doubt, queued.depth, history):
            return Skipped(Reason.TRAP, visit.url.pattern)
        return None

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions | None:
        queued, urls, options = work.claim.queued, outcome.output.urls, self._crawl.options
        site = self._site(queued.url)
        if outcome.record.reason == Reason.TRAP:
            waiting = queued if self._visit(work, queued).series else None
            self._store.note_trap(outcome.record.detail or "", queued.url, waiting)
            # New content may have turned up since the claim, too early for its task to queue this one again.
            return Additions(
                after_commit=lambda: [] if self._judge(work, queued) else self._store.queue_again([queued])
            )
        if queued.extras.get("priority", 0) < 0 or self._is_worth_examining(queued, urls, site):
            assessment = self._examine(work, outcome)
        elif urls and site.has_empty_pages:
            assessment = Assessment(Tally(is_new=True, links=urls))
        else:
            return None
        # This comes before the commit, or the run could finish before the skipped requests are queued again.
        released = self._count(work, outcome, assessment.tally) if assessment.tally else []
        priorities = {url: one for url, one in assessment.priorities.items() if not is_exempt(url, options)}
        return Additions(priorities=priorities, released=released)

    def _is_worth_examining(self, queued: QueuedRequest, urls: list[str], site: SiteEffort) -> bool:
        if not is_suspect(queued, self._crawl.options):
            site.count_ordinary_page()
            return False
        return (
            may_be_in_chain(queued.url, queued.depth)
            or site.should_read_rearranged()
            or has_rearranging_links(queued.url, urls)
        )

    def _examine(self, work: PageWork, outcome: Outcome) -> Assessment:
        queued = work.claim.queued
        if Doubt.of(queued) and not self._site(queued.url).has_empty_pages:
            # Another worker has met the empty page, so this one has not yet asked what Redis knows.
            self._site(queued.url).has_empty_pages = True
            self._judge(work, queued)
        page, visit = outcome.page, self._visit(work, queued)
        if not (page and page.is_html):
            return Assessment(tallies.of_other_answer(visit, outcome.record) if visit.doubt else None)
        examination = Examination(
            visit,
            self._site(page.url),
            self._efforts.for_pattern(visit.url.pattern),
            self._store,
            partial(SecondFetch(self._crawl, work).page, outcome.download),
        )
        return examination.assessment(page, outcome.output.urls)

    def _count(self, work: PageWork, outcome: Outcome, tally: Tally) -> list[PageTask]:
        """Count the page, and queue the skipped requests again that it speaks for."""
        page, output = outcome.queued, outcome.output
        counted = self._store.count(self._visit(work, page), tally)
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
