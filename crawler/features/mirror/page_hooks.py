"""How --assets joins the pipeline: every body is downloaded, and each commit asks for what its page loads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from crawler.engine.additions import Additions, with_too_many_assets
from crawler.engine.page_hooks import PageHooks, PageWork, RunParts
from crawler.frontier.protocol import Outcome
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.parsing.found_references import references_of


def hooks_for(run: RunParts) -> Iterator[PageHooks]:
    if run.options.assets:
        yield _AssetHooks(run.options.max_links)


@dataclass(frozen=True, slots=True)
class _WithEveryBody:
    inner: Downloader

    def fetch(self, request: HttpRequest) -> Response:
        return self.inner.fetch(replace(request, wants=None))


class _AssetHooks(PageHooks):
    def __init__(self, max_assets: int) -> None:
        self._max_assets = max_assets

    def wrap_downloader(self, work: PageWork, downloader: Downloader) -> Downloader:
        return _WithEveryBody(downloader)

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions:
        references = references_of(outcome.download.response, outcome.page, self._max_assets)
        ending = with_too_many_assets(work.claim, outcome) if references.has_too_many else None
        return Additions([url for url, _, kind in references.found if kind == "asset"], ending=ending)
