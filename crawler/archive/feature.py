"""How `--archive` joins the pipeline: it records each commit, and revalidates pages that it already has."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from crawler.archive.recording import RecordingFrontier
from crawler.archive.revalidate import RevalidatingDownloader
from crawler.archive.secret_headers import has_withheld_value
from crawler.engine.crawls import LoadedCrawl
from crawler.frontier.identity import LATEST_IDENTITY, identity_rules
from crawler.frontier.protocol import Frontier
from crawler.model.download import Downloader
from crawler.model.queued_request import PageTask

if TYPE_CHECKING:
    from crawler.archive.lookup import ArchiveLookup


class ArchiveFeature:
    def __init__(self, store_urls: Sequence[str] = ()) -> None:
        self._store_urls = store_urls

    @cached_property
    def _lookup(self) -> "ArchiveLookup":
        # gevent is slow to import, and `--serial` needs it for nothing else.
        from crawler.archive.lookup import ArchiveLookup

        return ArchiveLookup(self._store_urls)

    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        if not crawl.options.archive:
            return frontier, downloader
        # Look in the store before the claim. A delay after it would upset the spacing of a host's requests.
        queued = frontier.peek(task) if crawl.run.number > 1 else None
        stored = self._lookup.newest_page(crawl.run, queued) if queued else None
        # A 304 need not repeat a header whose value was withheld, and a spider's own code may read it.
        if stored and crawl.spider.source.kind not in ("site", "spec") and has_withheld_value(stored):
            stored = None
        recording = RecordingFrontier(frontier, identity_rules(LATEST_IDENTITY, crawl.options))
        return recording, RevalidatingDownloader(downloader, stored, crawl.options)

    def close(self) -> None:
        if "_lookup" in vars(self):
            self._lookup.close()
