"""How --audit joins the pipeline: each commit also keeps the page's links, and asks for its assets."""

import re
from dataclasses import dataclass, replace

from crawler.audit.malformed_links import is_malformed
from crawler.audit.other_sites import turns_crawlers_away, unchecked_if_refused
from crawler.audit.page_links import ATTACHMENT, PageLinks
from crawler.engine.crawls import LoadedCrawl
from crawler.engine.page_assets import with_assets
from crawler.errors import PageError
from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome, Receipt
from crawler.frontier.redis import runs
from crawler.model.download import Download, Downloader, HttpRequest, Response
from crawler.model.file_links import FILE_PARSER
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.urls import site_of
from crawler.parsing import metadata
from crawler.parsing.found_references import Reference, references_of
from crawler.parsing.mislabelled import has_css_name
from crawler.reasons import Reason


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
        wants = None if has_css_name(request.url) else request.wants
        return self.inner.fetch(
            replace(request, wants=lambda kind: kind == "text/css" or not wants or wants(kind))
        )


class _AuditFrontier(FrontierWrapper):
    def __init__(self, inner: Frontier, crawl: LoadedCrawl) -> None:
        super().__init__(inner)
        self._crawl = crawl

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        claim, response = self.inner.end_fetch(claim, download), download.response
        if not response or response.status < 400:
            return claim
        # A crawl ignores a broken page that a redirect has led to outside its scope, but an audit must not.
        if claim.refusal == Reason.OUT_OF_SCOPE and response.status not in self._crawl.options.parse_status:
            claim = replace(claim, refusal=None)
        # Only a site that asks for fewer requests may answer differently the next time.
        if response.status != 429 and turns_crawlers_away(response) and self._is_on_other_site(claim.queued):
            return replace(claim, queued=replace(claim.queued, extras=claim.queued.extras | {"retries": 0}))
        return claim

    def commit(self, claim: Claim, outcome: Outcome) -> Receipt:
        if outcome.record.outcome == "failed" and self._is_on_other_site(claim.queued):
            outcome = unchecked_if_refused(outcome)
        references = references_of(outcome.download.response, outcome.page, self._crawl.options.max_links)
        checked = [reference for reference in references.found if reference.kind != "hint"]
        if links := _page_links(outcome, checked, self._malformed(references.unresolved)):
            attachments = outcome.output.attachments | {ATTACHMENT: links.to_json()}
            outcome = replace(outcome, output=replace(outcome.output, attachments=attachments))
            outcome = with_assets(claim, outcome, references, self._urls_to_check(checked))
        return self.inner.commit(claim, outcome)

    def _is_on_other_site(self, queued: QueuedRequest) -> bool:
        """Whether this request only checks a link to a site that is not the one being audited."""
        crawl, url = self._crawl, queued.url
        if queued.role == "seed" or queued.extras.get("parser") == FILE_PARSER:
            return False
        if queued.seed and site_of(queued.seed) == site_of(url):
            return False
        is_allowed_domain = not Discovery(replace(crawl.options, any_host=False)).needed_site(url)
        return not is_allowed_domain and not runs.in_scope(crawl.redis, crawl.run, scope_names(url))

    def _malformed(self, hrefs: list[str]) -> list[str]:
        excluded = self._crawl.options.exclude
        return [
            href
            for href in hrefs
            if is_malformed(href) and not any(re.search(pattern, href) for pattern in excluded)
        ]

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


def _page_links(outcome: Outcome, references: list[Reference], malformed: list[str]) -> PageLinks | None:
    url, page, links = outcome.queued.url, outcome.page, [(one.url, one.href) for one in references]
    if outcome.output.is_from_sitemap:
        return PageLinks(url, "sitemap", [(listed, listed) for listed in outcome.output.urls])
    if not (page and page.is_html):
        return PageLinks(url, "style sheet", links, malformed=malformed) if links or malformed else None
    try:
        tree = page.tree
    except PageError:
        return None
    anchors = [node.id or "" for node in tree.css("[id]")] + [
        node.attrs.sget("name") for node in tree.css("a[name]")
    ]
    return PageLinks(url, "page", links, metadata.title(tree), anchors, malformed)
