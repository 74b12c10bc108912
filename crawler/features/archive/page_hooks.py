"""How `--archive` joins the pipeline: it records each commit, and revalidates pages that it already has."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from crawler.engine.additions import Additions
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageHooks, PageWork, RunParts
from crawler.features.archive.recording import capture_of
from crawler.features.archive.revalidate import RevalidatingDownloader
from crawler.features.archive.secret_headers import has_withheld_value
from crawler.frontier.identity import LATEST_IDENTITY, identity_rules
from crawler.frontier.protocol import Outcome
from crawler.model.download import Downloader

if TYPE_CHECKING:
    from crawler.features.archive.lookup import ArchiveLookup


def hooks_for(run: RunParts) -> Iterator[PageHooks]:
    if run.live and run.options.archive:
        yield ArchiveHooks(run.live)


class ArchiveHooks(PageHooks):
    def __init__(self, crawl: LoadedCrawl) -> None:
        self._crawl, self._identity = crawl, identity_rules(LATEST_IDENTITY, crawl.options)

    def wrap_downloader(self, work: PageWork, downloader: Downloader) -> Downloader:
        crawl = self._crawl
        # Look in the store before the claim. A delay after it would upset the spacing of a host's requests.
        queued = work.frontier.peek(work.task) if crawl.run.number > 1 else None
        stored = _shared_lookup(*crawl.store_urls).newest_page(crawl.run, queued) if queued else None
        # A 304 need not repeat a header whose value was withheld, and a spider's own code may read it.
        if stored and crawl.spider.source.kind not in ("site", "spec") and has_withheld_value(stored):
            stored = None
        return RevalidatingDownloader(downloader, stored, crawl.options)

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions:
        """The archive thus gets a response exactly when the store gets its record."""
        return Additions(capture=capture_of(work.claim, outcome, self._identity))


@cache
def _shared_lookup(*store_urls: str) -> "ArchiveLookup":
    """All of a process's runs share one, so that it needs only one connection to each store."""
    # gevent is slow to import, and `--serial` needs it for nothing else.
    from crawler.features.archive.lookup import ArchiveLookup

    return ArchiveLookup(store_urls)
