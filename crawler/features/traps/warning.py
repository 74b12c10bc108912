"""Watching a user's own spider for traps. It is only warned: no request is changed, skipped or added."""

import logging

from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageHooks, PageWork
from crawler.features.traps import rules
from crawler.features.traps.effort import Efforts
from crawler.features.traps.messages import describe_trap
from crawler.features.traps.reading import read
from crawler.features.traps.redis_store import Tally, TrapStore
from crawler.features.traps.suspects import is_suspect
from crawler.features.traps.visit import Visit
from crawler.frontier.protocol import Outcome
from crawler.parsing.page import Page
from crawler.spiders.spider import SpiderOutput

log = logging.getLogger(__name__)


class WarningHooks(PageHooks):
    def __init__(self, crawl: LoadedCrawl) -> None:
        self._crawl, self._efforts = crawl, Efforts()

    def before_commit(self, work: PageWork, outcome: Outcome) -> None:
        if outcome.page and is_suspect(work.claim.queued, self._crawl.options) and outcome.page.is_html:
            visit = Visit.of(work.claim.queued, None, ())
            if visit.url.pattern == visit.referrer.pattern:
                self._watch(visit, outcome.page, outcome.output)

    def _watch(self, visit: Visit, page: Page, output: SpiderOutput) -> None:
        run, pattern = self._crawl.run, visit.url.pattern
        store, effort = TrapStore(self._crawl.redis, run.id), self._efforts.for_pattern(pattern)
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
