"""Scope and dedup for redirects. A chain may pass through any URL, so they apply to its last page."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from crawler.frontier.discovery import Discovery, scope_names
from crawler.frontier.identity import IdentityRules
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.download import Download
from crawler.model.queued_request import QueuedRequest
from crawler.options import Options
from crawler.reasons import Reason


@dataclass(frozen=True)
class ChainRules:
    options: Options
    identity: IdentityRules
    discovery: Discovery
    # Says whether the run's scope holds any of some sites and folders.
    in_scope: Callable[[list[str]], bool]

    def refusal(self, queued: QueuedRequest) -> Reason | None:
        """Why a hop's page would be unwanted. A seed's redirect, or a sitemap's, may end anywhere."""
        if not queued.chain_id or not queued.is_page:
            return None
        if self.discovery.needed_site(queued.url) and not self.in_scope(scope_names(queued.url)):
            return Reason.OUT_OF_SCOPE
        return self.discovery.refusal(queued.url)

    def settle_page(self, claim: Claim, download: Download, take_page: Callable[[str], bool]) -> Claim:
        """If a chain has ended on a page, ask the frontier for it by its fingerprint. Another may have it."""
        queued, response = claim.queued, download.response
        # An item finds its file at the end of that file's own chain, so no other request may stand for it.
        if not queued.chain_id or queued.is_file or claim.refusal or download.error or not response:
            return claim
        if not (200 <= response.status < 300 or response.status in self.options.parse_status):
            return claim
        # The answer to a form is never a duplicate. It is still taken, so that links do not fetch it again.
        if take_page(str(self.identity.of(queued.request))) or queued.chain_method != "GET":
            return claim
        return replace(claim, refusal=Reason.DUPLICATE)

    def left_pages(self, outcome: Outcome) -> list[str]:
        """The pages that a redirected request will not give after all, so that any chain may take them.

        A hop has a page to leave only if an earlier try took it, and then its worker died.
        """
        queued = outcome.queued
        if not outcome.record.location or outcome.candidates:
            return []
        urls = [queued.url] if queued.chain_id else [*queued.chain, queued.url]
        return [str(self.identity.of(queued.request.at(url))) for url in urls]
