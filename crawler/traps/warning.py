"""Watching a user's own spider for traps. It is only warned: no request is changed, skipped or added."""

import logging

from crawler.engine.crawls import LoadedCrawl
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.parsing.page import Page
from crawler.spiders.spider import SpiderOutput
from crawler.traps import rules
from crawler.traps.effort import Efforts
from crawler.traps.messages import describe_trap
from crawler.traps.reading import read
from crawler.traps.redis_store import Tally, TrapStore
from crawler.traps.suspects import is_suspect
from crawler.traps.visit import Visit

log = logging.getLogger(__name__)


class WarningFrontier(FrontierWrapper):
    def __init__(self, inner: Frontier, crawl: LoadedCrawl, efforts: Efforts) -> None:
        super().__init__(inner)
        self._crawl, self._efforts = crawl, efforts

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        if outcome.page and is_suspect(claim.queued, self._crawl.options) and outcome.page.is_html:
            visit = Visit.of(claim.queued, None, ())
            if visit.url.pattern == visit.referrer.pattern:
                self._watch(visit, outcome.page, outcome.output)
        return self.inner.commit(claim, outcome)

    def _watch(self, visit: Visit, page: Page, output: SpiderOutput) -> None:
        run, pattern = self._crawl.run, visit.url.pattern
        store, effort = TrapStore(self._crawl.redis, run.id), self._efforts.for_pattern(run.id, pattern)
        urls = [*output.urls, *(request.url for request in output.requests)]
        reading = read(page, urls, store) if effort.should_read() else None
        if not reading:
            return
        if reading.is_new:
            store.count(visit, Tally(is_new=True, paid_off=[pattern]))
            return
        effort.read_all_again()
        counted = store.count(visit, Tally(is_empty=True, is_counted=True))
        if counted.empty_in_pattern >= rules.WARNING_AFTER and store.note_trap(pattern, page.url):
            log.warning("%s", describe_trap(pattern, page.url, was_skipped=False), extra={"crawl": run.name})
