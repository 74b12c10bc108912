"""How trap detection joins the pipeline: it may skip the built-in spider's requests, and warns of others'."""

from crawler.engine.crawls import LoadedCrawl
from crawler.frontier.protocol import Frontier
from crawler.model.download import Downloader
from crawler.model.queued_request import PageTask
from crawler.traps.effort import Efforts
from crawler.traps.skipping import SkippingFrontier
from crawler.traps.warning import WarningFrontier


class TrapFeature:
    def __init__(self) -> None:
        self._efforts = Efforts()

    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        if crawl.spider.source.kind == "site":
            return SkippingFrontier(frontier, downloader, crawl, self._efforts), downloader
        return WarningFrontier(frontier, crawl, self._efforts), downloader

    def close(self) -> None:
        pass
