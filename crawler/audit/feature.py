"""How --audit joins the pipeline: each commit also keeps the page's links, and asks for its assets."""

from dataclasses import dataclass, replace

from crawler.audit.page_links import ATTACHMENT, PageLinks
from crawler.engine.crawls import LoadedCrawl
from crawler.errors import PageError
from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.frontier.redis import runs
from crawler.model.download import Downloader, HttpRequest, Response
from crawler.model.queued_request import PageTask
from crawler.parsing import metadata
from crawler.parsing.found_references import Reference, references_of


class AuditFeature:
    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        if not crawl.options.audit:
            return frontier, downloader
        return _AuditFrontier(frontier, crawl), _WithStyleSheets(downloader)

    def close(self) -> None:
        pass


@dataclass(frozen=True, slots=True)
class _WithStyleSheets:
    """Of most assets only the status is wanted, but a style sheet refers to further ones."""

    inner: Downloader

    def fetch(self, request: HttpRequest) -> Response:
        wants = request.wants
        return self.inner.fetch(
            replace(request, wants=lambda kind: kind == "text/css" or not wants or wants(kind))
        )


class _AuditFrontier(FrontierWrapper):
    def __init__(self, inner: Frontier, crawl: LoadedCrawl) -> None:
        super().__init__(inner)
        self._crawl = crawl

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        references = references_of(outcome.download.response, outcome.page)
        references = [reference for reference in references if reference.kind != "hint"]
        if links := _page_links(outcome, references):
            assets = [*outcome.output.assets, *self._urls_to_check(references)]
            attachments = outcome.output.attachments | {ATTACHMENT: links.to_json()}
            outcome = replace(outcome, output=replace(outcome.output, assets=assets, attachments=attachments))
        return self.inner.commit(claim, outcome)

    def _urls_to_check(self, references: list[Reference]) -> list[str]:
        """The assets, and the links that the crawl itself will not follow because they leave its scope."""
        crawl, discovery = self._crawl, Discovery(self._crawl.options)
        is_outside: dict[str, bool] = {}
        urls = []
        for url, _, kind in references:
            # Only a part of a site may be in scope, so each folder is asked about.
            folder = url.partition("?")[0].rpartition("/")[0]
            if kind == "link" and folder not in is_outside:
                is_outside[folder] = bool(discovery.needed_site(url)) and not runs.in_scope(
                    crawl.redis, crawl.run, scope_names(url)
                )
            if kind == "asset" or is_outside[folder]:
                urls.append(url)
        return urls


def _page_links(outcome: Outcome, references: list[Reference]) -> PageLinks | None:
    url, page, links = outcome.queued.url, outcome.page, [(one.url, one.href) for one in references]
    if outcome.output.is_from_sitemap:
        return PageLinks(url, "sitemap", [(listed, listed) for listed in outcome.output.urls])
    if not (page and page.is_html):
        return PageLinks(url, "style sheet", links) if links else None
    try:
        tree = page.tree
    except PageError:
        return None
    anchors = [node.id or "" for node in tree.css("[id]")] + [
        node.attrs.sget("name") for node in tree.css("a[name]")
    ]
    return PageLinks(url, "page", links, metadata.title(tree), anchors)
