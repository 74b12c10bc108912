"""How --audit joins the pipeline: each commit also keeps the page's links, and asks for its assets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from crawler.engine.additions import Additions, with_too_many_assets
from crawler.engine.page_hooks import PageHooks, PageWork, RunParts
from crawler.errors import PageError
from crawler.features.audit.malformed_links import is_malformed
from crawler.features.audit.other_sites import turns_crawlers_away, unchecked_if_refused
from crawler.features.audit.page_links import ATTACHMENT, PageLinks
from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper, Outcome
from crawler.model.download import Download, Downloader, HttpRequest, Response
from crawler.model.file_links import FILE_PARSER
from crawler.model.patterns import url_pattern
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import site_of
from crawler.parsing.content import metadata
from crawler.parsing.found_references import Reference, references_of
from crawler.parsing.mislabelled import has_css_name
from crawler.reasons import Reason


def hooks_for(run: RunParts) -> Iterator[PageHooks]:
    if run.options.audit:
        yield _AuditHooks(run)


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
    """Changes how an error status is treated, which must be decided before the response is interpreted."""

    def __init__(self, inner: Frontier, run: RunParts) -> None:
        super().__init__(inner)
        self._run = run

    def end_fetch(self, claim: Claim, download: Download) -> Claim:
        claim, response = self.inner.end_fetch(claim, download), download.response
        if not response or response.status < 400:
            return claim
        # A crawl ignores a broken page that a redirect has led to outside its scope, but an audit must not.
        if claim.refusal == Reason.OUT_OF_SCOPE and response.status not in self._run.options.parse_status:
            claim = replace(claim, refusal=None)
        # Only a site that asks for fewer requests may answer differently the next time.
        if (
            response.status != 429
            and turns_crawlers_away(response)
            and _is_on_other_site(self._run, claim.queued)
        ):
            return replace(claim, queued=replace(claim.queued, extras=claim.queued.extras | {"retries": 0}))
        return claim


class _AuditHooks(PageHooks):
    def __init__(self, run: RunParts) -> None:
        self._run = run

    def wrap_frontier(self, work: PageWork, frontier: Frontier) -> Frontier:
        return _AuditFrontier(frontier, self._run)

    def wrap_downloader(self, work: PageWork, downloader: Downloader) -> Downloader:
        return _WithStyleSheets(downloader)

    def before_commit(self, work: PageWork, outcome: Outcome) -> Additions:
        ending = None
        if outcome.record.outcome == "failed" and _is_on_other_site(self._run, work.claim.queued):
            ending = unchecked_if_refused(outcome)
        references = references_of(outcome.download.response, outcome.page, self._run.options.max_links)
        checked = [reference for reference in references.found if reference.kind != "hint"]
        if not (links := _page_links(outcome, checked, self._malformed(references.unresolved))):
            return Additions(ending=ending)
        if references.has_too_many:
            ending = with_too_many_assets(work.claim, outcome)
        return Additions(self._urls_to_check(checked), {ATTACHMENT: links.to_json()}, ending=ending)

    def _malformed(self, hrefs: list[str]) -> list[str]:
        options = self._run.options
        excluded = [url_pattern(text, is_untrusted=options.untrusted) for text in options.exclude]
        return [
            href
            for href in hrefs
            if is_malformed(href) and not any(pattern.search(href) for pattern in excluded)
        ]

    def _urls_to_check(self, references: list[Reference]) -> list[str]:
        """The assets, and the links that the crawl itself will not follow because they leave its scope."""
        run, discovery = self._run, Discovery(self._run.options)
        is_outside: dict[str, bool] = {}
        urls = []
        for url, _, kind in references:
            # Only a part of a site may be in scope, so each folder is asked about.
            folder = url.partition("?")[0].rpartition("/")[0]
            if kind == "link" and folder not in is_outside:
                is_outside[folder] = bool(discovery.needed_site(url)) and not run.in_scope(scope_names(url))
            if kind == "asset" or is_outside[folder]:
                urls.append(url)
        return urls


def _is_on_other_site(run: RunParts, queued: QueuedRequest) -> bool:
    """Whether this request only checks a link to a site that is not the one being audited."""
    if queued.role == "seed" or queued.extras.get("parser") == FILE_PARSER:
        return False
    if queued.seed and site_of(queued.seed) == site_of(queued.url):
        return False
    is_allowed_domain = not Discovery(replace(run.options, any_host=False)).needed_site(queued.url)
    return not is_allowed_domain and not run.in_scope(scope_names(queued.url))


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
