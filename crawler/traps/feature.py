"""How traps are handled in the pipeline: a claim may be skipped, and a commit counts its page."""

import logging
import re
import time
from dataclasses import dataclass, replace

from crawler.engine.crawls import LoadedCrawl
from crawler.errors import PageError
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.model.download import Downloader, Skipped
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.reasons import Reason
from crawler.traps import rules
from crawler.traps.content import texts_of
from crawler.traps.messages import describe_trap
from crawler.traps.redis_store import TrapStore
from crawler.traps.urls import UrlParts, could_be_generated

log = logging.getLogger(__name__)

# Any page this many links from its seed is watched, since only a chain of "next" links leads so far.
_WATCHED_DEPTH = 30
# These types are mostly another format of a page, to which each of its filters and orderings links.
_EXPORT_TYPES = re.compile(r".*(?:json|csv|xml|calendar|plain)")


class TrapFeature:
    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        return TrapFrontier(frontier, crawl), downloader

    def close(self) -> None:
        pass


@dataclass(frozen=True, slots=True)
class _Watch:
    """What was known about a request's URL when it was claimed."""

    url: UrlParts
    parts: list[str]
    patterns: list[rules.Pattern]
    repetitions: dict[str, int]


class TrapFrontier(FrontierWrapper):
    """Serves one task. For a user's own spider it only warns, and changes no request."""

    def __init__(self, inner: Frontier, crawl: LoadedCrawl) -> None:
        super().__init__(inner)
        self._crawl = crawl
        self._watch: _Watch | None = None

    @property
    def _store(self) -> TrapStore:
        return TrapStore(self._crawl.redis, self._crawl.run.id)

    @property
    def _may_skip(self) -> bool:
        return self._crawl.spider.source.kind == "site"

    def claim(self, task: PageTask) -> Claim | None:
        # Looking before the claim means that thousands of skipped requests use none of the host's rate.
        if could_be_generated(task.url):
            queued = self.peek(task)
            if queued and (skipped := self._judge(queued)):
                return Claim(task, queued, time.time(), skipped)
            return self.inner.claim(task)
        claim = self.inner.claim(task)
        if claim and claim.queued.depth >= _WATCHED_DEPTH and not claim.error and "#" not in task.url:
            return replace(claim, error=self._judge(claim.queued))
        return claim

    def _judge(self, queued: QueuedRequest) -> Skipped | None:
        request = queued.request
        if queued.role != "page" or queued.chain or not queued.referrer or request.method != "GET":
            return None
        if self._is_exempt(queued.url):
            return None
        url, referrer = UrlParts.of(queued.url), UrlParts.of(queued.referrer)
        watched = rules.WatchedUrl.of(url, referrer)
        seen_parts, repetitions = self._store.read(list(watched.by_part), watched.counters)
        patterns = watched.patterns(seen_parts)
        self._watch = _Watch(url, list(watched.by_part), patterns, repetitions)
        if self._may_skip and request.priority == rules.RETRIED_BY_USER:
            return None
        # The priorities of a user's spider are its own, and say nothing about the page that linked here.
        is_doubtful = (
            rules.is_from_repetitive_page(request.priority) if self._may_skip else url.shape == referrer.shape
        )
        if not rules.is_trap(patterns, repetitions, is_doubtful):
            return None
        name = patterns[0].site_wide if repetitions[patterns[0].name] < patterns[0].limit else None
        name = name or patterns[0].name
        if self._store.note_trap(name, queued.url) and not self._may_skip:
            log.warning(
                "%s",
                describe_trap(name, queued.url, was_skipped=False),
                extra={"crawl": self._crawl.run.name},
            )
        return Skipped(Reason.TRAP, name) if self._may_skip else None

    def _is_exempt(self, url: str) -> bool:
        return any(re.search(pattern, url) for pattern in self._crawl.options.not_trap)

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        record = outcome.record
        if (watch := self._watch) and record.outcome == "done" and not record.location:
            is_repetitive = self._note_page(watch, outcome)
            if self._may_skip:
                outcome = self._with_priorities(watch.url, outcome, is_repetitive)
        return self.inner.commit(claim, outcome)

    def _note_page(self, watch: _Watch, outcome: Outcome) -> bool:
        """Return whether the page is repetitive."""
        page, output, is_combination = outcome.page, outcome.output, watch.patterns[0].is_combination
        texts: set[str] | None = None
        if page and page.is_html:
            links = [*output.urls, *(request.url for request in output.requests)]
            try:
                texts = texts_of(page, links, is_combination=is_combination)
            except PageError:
                return False
        elif not output.items and _EXPORT_TYPES.fullmatch(outcome.record.media_type or ""):
            texts = set() if is_combination and self._may_skip else None
        else:
            return False
        to_reset = [
            name
            for one in rules.patterns_to_reset(watch.patterns, watch.repetitions)
            for name in one.counters
        ]
        to_raise = [] if texts is None else [name for pattern in watch.patterns for name in pattern.counters]
        is_repetitive = self._store.note_page(watch.parts, texts or (), to_raise=to_raise, to_reset=to_reset)
        return is_repetitive and texts is not None

    def _with_priorities(self, page: UrlParts, outcome: Outcome, is_repetitive: bool) -> Outcome:
        urls, requests = [], list(outcome.output.requests)
        for url in outcome.output.urls:
            is_watched = could_be_generated(url) or outcome.queued.depth >= _WATCHED_DEPTH
            priority = rules.link_priority(UrlParts.of(url), page, is_repetitive) if is_watched else 0
            if priority and not self._is_exempt(url):
                requests.append(Request.restore(url, {"priority": priority}))
            else:
                urls.append(url)
        return replace(outcome, output=replace(outcome.output, urls=urls, requests=requests))


def marked_as_retried(record: Record) -> Record:
    """The record of a request that was skipped as a trap, changed so that `retry` gets it fetched."""
    queued = QueuedRequest.decode(record.request or "")
    return replace(
        record, request=replace(queued, extras=queued.extras | {"priority": rules.RETRIED_BY_USER}).encode()
    )
