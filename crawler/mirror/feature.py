"""How --assets joins the pipeline: every body is downloaded, and each commit asks for what its page loads."""

from dataclasses import dataclass, replace

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.page_assets import with_assets
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.queued_request import PageTask
from crawler.parsing.found_references import references_of


class AssetFeature:
    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        if not crawl.options.assets:
            return frontier, downloader
        return _AssetFrontier(frontier, crawl.options.max_links), _WithEveryBody(downloader)

    def close(self) -> None:
        pass


@dataclass(frozen=True, slots=True)
class _WithEveryBody:
    inner: Downloader

    def fetch(self, request: HttpRequest) -> Response:
        return self.inner.fetch(replace(request, wants=None))


class _AssetFrontier(FrontierWrapper):
    def __init__(self, inner: Frontier, max_assets: int) -> None:
        super().__init__(inner)
        self._max_assets = max_assets

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        references = references_of(outcome.download.response, outcome.page, self._max_assets)
        urls = [url for url, _, kind in references.found if kind == "asset"]
        return self.inner.commit(claim, with_assets(claim, outcome, references, urls))
