"""Requests as they are offered to a frontier, which accepts those that are new and within its limits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from crawler.frontier.identity import IdentityRules
from crawler.http.addresses import is_plainly_private
from crawler.http.cookies import cookie_site
from crawler.model.cookie import Cookie
from crawler.model.queued_request import QueuedRequest, queue_for
from crawler.model.request import MAX_PRIORITY, Request
from crawler.model.urls import host_of, origin_of, site_of
from crawler.options import Options

# How a request was found, which decides the limits that apply to it.
FoundAs = Literal["link", "seed", "redirect", "sitemap"]
# Files go before their host's pages, so that items are soon complete. The frontiers know a file by this
# priority, and keep it out of the budgets of pages.
FILE_PRIORITY = MAX_PRIORITY + 1


class Candidate(NamedTuple):
    """One offered request. It is a tuple so that it goes to the scripts as a short JSON array."""

    # This is text, because Lua's numbers cannot hold 64 bits.
    fingerprint: str
    host: str
    # Its site, which must be in scope unless its folder is. This is "" if the scope does not apply.
    site: str
    priority: int
    found_as: FoundAs
    # The QueuedRequest, encoded.
    entry: str
    # For a hop: the fingerprint of a page. The hop is dropped if another request has that page.
    unless_page: str = ""
    # For a second try: it is dropped unless this fingerprint has been seen.
    only_if_seen: str = ""
    # For a seed or a link; see `Identity.variant_of`.
    variant: str = ""
    # The registrable domain whose budget it counts against, if any.
    domain: str = ""
    # A switch: it is a link with rel="nofollow".
    is_nofollow: int = 0

    @classmethod
    def of(
        cls,
        queued: QueuedRequest,
        found_as: FoundAs,
        site: str = "",
        fingerprint: int | None = None,
        variant: str = "",
        *,
        has_domain_budget: bool = False,
    ) -> "Candidate":
        """A caller that already has the fingerprint passes it, to save computing it again."""
        priority = FILE_PRIORITY if queued.is_file else queued.request.priority if queued.extras else 0
        fingerprint = queued.id if fingerprint is None else fingerprint
        host, entry = host_of(queued.url), queued.encode()
        domain = cookie_site(host) if has_domain_budget else ""
        is_nofollow = int(queued.is_nofollow)
        return cls(
            str(fingerprint), host, site, priority, found_as, entry, "", "", variant, domain, is_nofollow
        )


@dataclass
class SeedBatch:
    """Some seeds, and what they add to the run's scope and privileges."""

    candidates: list[Candidate] = field(default_factory=list)
    sites: set[str] = field(default_factory=set)
    private_hosts: set[str] = field(default_factory=set)
    # For each seed's origin, the USER:PASSWORD in its URL, or "".
    origins: dict[str, str] = field(default_factory=dict)
    cookies: Sequence[Cookie] = ()

    def add(self, seed: Request, options: Options, identity: IdentityRules) -> None:
        queue = queue_for(seed, options)
        seed = seed.routed(queue == "render")
        queued = QueuedRequest(seed.url, seed.extras(), queue, role="seed", hop_id=identity.own_id(seed))
        fingerprint = identity.of(seed)
        variant = identity.variant_of(seed, fingerprint)
        has_budget = bool(options.domain_budget)
        self.candidates.append(
            Candidate.of(queued, "seed", "", fingerprint, variant, has_domain_budget=has_budget)
        )
        self.grant_access(seed, options)

    def grant_access(self, seed: Request, options: Options) -> None:
        origin = origin_of(seed.url)
        if origin in self.origins and not seed.credentials:
            return
        host = host_of(seed.url)
        self.sites.add(site_of(seed.url))
        if is_plainly_private(host) and not options.untrusted:
            self.private_hosts.add(host)
        self.origins[origin] = seed.credentials or ""
        if origin == f"http://{host}":
            # A site that redirects from http to https still gets its credentials.
            self.origins.setdefault(f"https://{host}", self.origins[origin])
