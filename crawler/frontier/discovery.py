"""Turning what a page found into candidates. The options filter them here; the frontier does the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from crawler.errors import UsageError
from crawler.frontier.candidates import Candidate, FoundAs
from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.frontier.known_links import KnownLinks
from crawler.frontier.protocol import Claim, Outcome
from crawler.model.file_links import ASSET_PARSER, FILE_PARSER, file_request, file_urls
from crawler.model.hot_path import quick_dataclass
from crawler.model.patterns import url_pattern
from crawler.model.queued_request import QueuedRequest, Role, queue_for
from crawler.model.record import can_be_retried
from crawler.model.request import Request
from crawler.model.urls import ascii_host, host_of, path_of, repeats_itself, site_of
from crawler.options import Options
from crawler.reasons import Reason

# A link that is refused for one of these reasons would be refused on every other page too.
_LASTING_REFUSALS = (Reason.EXCLUDED, Reason.NOT_INCLUDED, Reason.REPEATING_PATH)
# A link with rel="nofollow" is cached under a key of its own, so an ordinary link is still offered.
_NOFOLLOW = "nofollow "


@quick_dataclass
class Discovered:
    """What one page offers to the frontier."""

    candidates: Sequence[Candidate]
    # For the candidates that are links: their positions in that list, and their keys in `KnownLinks`.
    link_keys: Mapping[int, str]
    # The URL and the reason of each link that the options or the spider refused.
    refusals: list[tuple[str, str]]


class NofollowEnding(NamedTuple):
    """How a request ended that a link with rel="nofollow" led to; see lua/lib/nofollow_links.lua."""

    fingerprint: str
    # If its page was held back: the request to queue once an ordinary link leads there. Otherwise "".
    entry: str


def allowed_domains(options: Options) -> tuple[str, ...]:
    hosts = []
    for domain in options.allow_domain:
        if not (host := ascii_host(domain.removeprefix("*").removeprefix("."))):
            raise UsageError(f'--allow-domain is "{domain}", but must be a domain like example.com')
        hosts.append(host)
    return tuple(hosts)


def scope_names(url: str) -> list[str]:
    """The site of a URL and each of its folders, as in "a.test/en/". It is in scope if any of them is."""
    site, path = site_of(url), path_of(url).partition("?")[0]
    return [site, *(site + path[: end + 1] for end in range(1, len(path)) if path[end] == "/")]


def _may_be_anywhere(sitemap: QueuedRequest) -> bool:
    """A robots.txt may name a sitemap on any site, and that one may list others on the same site."""
    named_in = sitemap.referrer
    return bool(
        named_in and (path_of(named_in) == "/robots.txt" or site_of(named_in) == site_of(sitemap.url))
    )


class Discovery:
    """One crawl's URL filters, and a cache of the links that this process has already offered."""

    def __init__(self, options: Options, identity: IdentityRules = LATEST_IDENTITY) -> None:
        self._options = options
        self._identity = identity
        self._suffixes = tuple(f".{domain}" for domain in allowed_domains(options))
        self._include = [url_pattern(text, is_untrusted=options.untrusted) for text in options.include]
        self._exclude = [url_pattern(text, is_untrusted=options.untrusted) for text in options.exclude]
        self.known = KnownLinks()
        # The frontier turns this off once it has stopped counting differing duplicates.
        self.offers_variants = True

    def refusal(self, url: str, *, is_sitemap: bool = False) -> Reason | None:
        """Why a URL is not followed, as far as the options alone can tell."""
        if len(url) > self._options.max_url_length:
            return Reason.URL_TOO_LONG
        if repeats_itself(url):
            return Reason.REPEATING_PATH
        if is_sitemap:
            return None
        if self._exclude and any(pattern.search(url) for pattern in self._exclude):
            return Reason.EXCLUDED
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return Reason.NOT_INCLUDED
        return None

    def queued_refusal(self, queued: QueuedRequest) -> Reason | None:
        """Why --exclude, --include or --max-depth would not accept a request that is already queued."""
        if queued.role == "seed" or queued.is_sitemap:
            return None
        if self._exclude and any(pattern.search(queued.url) for pattern in self._exclude):
            return Reason.EXCLUDED
        if queued.is_file:
            return None
        if self._options.max_depth is not None and queued.depth > self._options.max_depth:
            return Reason.TOO_DEEP
        # A redirect may pass through URLs that match no --include.
        if self._include and not queued.chain and not any(one.search(queued.url) for one in self._include):
            return Reason.NOT_INCLUDED
        return None

    def needed_site(self, url: str) -> str:
        """The site that must be in scope for this URL to be followed, or "" if its domain is allowed."""
        return "" if self._options.any_host else self.site_unless_allowed(url)

    def site_unless_allowed(self, url: str) -> str:
        """The URL's site, or "" if --allow-domain covers it."""
        return "" if self._suffixes and f".{host_of(url)}".endswith(self._suffixes) else site_of(url)

    def discover(self, claim: Claim, outcome: Outcome) -> Discovered:
        candidates = list(outcome.candidates)
        link_keys: dict[int, str] = {}
        refusals: list[tuple[str, str]] = []
        for queued in outcome.follow_ups:
            queued = replace(queued, parent_task=claim.task.token)
            # A seed's redirect may lead anywhere. Any other may pass through URLs that match no --include.
            reason = None if queued.role == "seed" else self.refusal(queued.url, is_sitemap=queued.is_sitemap)
            if reason and reason != Reason.NOT_INCLUDED:
                refusals.append((queued.url, reason))
            else:
                candidates.append(self._follow_up(queued, outcome))
        if outcome.second_try:
            queued = replace(outcome.second_try, parent_task=claim.task.token)
            candidates.append(self._second_try(queued, outcome.follow_ups[0]))
        for key, fingerprint, variant, queued in self._unknown_links(claim, outcome, refusals):
            link_keys[len(candidates)] = key
            site = "" if queued.is_file else self.needed_site(queued.url)
            has_budget = bool(self._options.domain_budget) and not queued.is_file
            candidates.append(
                Candidate.of(queued, "link", site, fingerprint, variant, has_domain_budget=has_budget)
            )
        refusals += [(url, Reason.DECLINED) for url in outcome.output.declined]
        refusals += outcome.output.refused
        # A refused URL may be megabytes long. What is kept of it still shows that it was too long.
        longest = self._options.max_url_length + 1000
        return Discovered(candidates, link_keys, [(url[:longest], reason) for url, reason in refusals])

    def _follow_up(self, queued: QueuedRequest, outcome: Outcome) -> Candidate:
        found_as: FoundAs = "sitemap" if queued.is_sitemap else "redirect"
        fingerprint = self._identity.of(queued.request)
        if not queued.chain_id:
            needs_scope = queued.is_sitemap and not _may_be_anywhere(queued)
            return Candidate.of(
                queued, found_as, self.needed_site(queued.url) if needs_scope else "", fingerprint
            )
        # A body may hold a password, so a 307 or a 308 does not take it out of the scope.
        site = self.needed_site(queued.url) if queued.request.body and queued.is_page else ""
        candidate = Candidate.of(queued, found_as, site)
        may_be_left = outcome.has_moved_for_good and not queued.is_file
        return candidate._replace(unless_page=str(fingerprint)) if may_be_left else candidate

    def _second_try(self, queued: QueuedRequest, hop: QueuedRequest) -> Candidate:
        page, target = (str(self._identity.of(one.request)) for one in (queued, hop))
        return Candidate.of(queued, "redirect")._replace(unless_page=page, only_if_seen=target)

    def _unknown_links(
        self, claim: Claim, outcome: Outcome, refusals: list[tuple[str, str]]
    ) -> Iterator[tuple[str, int, str, QueuedRequest]]:
        """Each link that is not in the cache, with its key there, its fingerprint and its variant.

        One that the options refuse is added to `refusals` instead.
        """
        page = claim.queued
        is_sitemap = outcome.output.is_from_sitemap
        depth = page.sitemap_depth if is_sitemap else page.depth
        role: Role = "listed" if is_sitemap else "page"
        link_depth = max(0, depth + outcome.output.added_depth)
        ancestry = (link_depth, page.url, page.seed or page.url, outcome.record.id, claim.task.token)
        queue = "render" if self._options.renders else "fetch"
        # Only a browser can show a hash route.
        queue_of_routes = "render" if self._options.renders_when_needed else queue
        by_link, page_policy = outcome.output.link_policies, outcome.output.referrer_policy
        marked, urls = outcome.output.nofollow_urls, outcome.output.urls
        keys = [_NOFOLLOW + url if url in marked else url for url in urls] if marked else urls
        for key in self.known.unknown(keys, claim.scope_size):
            url = key.removeprefix(_NOFOLLOW)
            if reason := self.refusal(url):
                refusals.append((url, reason))
                continue
            policy = by_link.get(url, page_policy)
            own_queue = queue_of_routes if "#" in url else queue
            queued = QueuedRequest(
                url, {}, own_queue, *ancestry, role, referrer_policy=policy, is_nofollow=key != url
            )
            yield key, self._identity.of_url(url), "", queued
        requests: dict[str, tuple[int, str, Request]] = {}
        for request in outcome.output.requests:
            request = request.routed(queue_for(request, self._options) == "render")
            fingerprint = self._identity.of(request)
            variant = self._identity.variant_of(request, fingerprint) if self.offers_variants else ""
            key = variant or str(fingerprint)
            requests.setdefault(
                _NOFOLLOW + key if request.url in marked else key, (fingerprint, variant, request)
            )
        for key in self.known.unknown(requests, claim.scope_size):
            fingerprint, variant, request = requests[key]
            if reason := self.refusal(request.url):
                refusals.append((request.url, reason))
                continue
            queue, policy = queue_for(request, self._options), by_link.get(request.url, page_policy)
            queued = QueuedRequest(
                request.url,
                request.extras(),
                queue,
                *ancestry,
                hop_id=self._identity.own_id(request),
                referrer_policy=policy,
                is_nofollow=request.url in marked,
            )
            yield key, fingerprint, variant, queued
        files, session = file_urls(outcome.output.items), page.extras.get("session")
        assets = {
            file_request(self._identity.key(url), session, ASSET_PARSER).fingerprint(): url
            for url in outcome.output.assets
            if url not in outcome.output.action_links
        }
        files |= assets
        for key in self.known.unknown(map(str, files), claim.scope_size):
            id = int(key)
            # A file may be anywhere, as on a CDN, so neither the scope nor --include applies to it.
            if (reason := self.refusal(files[id])) and reason != Reason.NOT_INCLUDED:
                refusals.append((files[id], reason))
                continue
            extras = file_request(files[id], session, ASSET_PARSER if id in assets else FILE_PARSER).extras()
            # A file is a part of its page, so it has that page's depth.
            policy = by_link.get(files[id], page_policy)
            queued = QueuedRequest(files[id], extras, "fetch", depth, *ancestry[1:], "file", hop_id=id)
            yield key, id, "", replace(queued, referrer_policy=policy)

    def nofollow_ending(self, outcome: Outcome) -> NofollowEnding | None:
        """None unless a link with rel="nofollow" led to the request, and the request has ended for good."""
        queued, record = outcome.queued, outcome.record
        if not queued.is_nofollow or can_be_retried(record.outcome, record.reason):
            return None
        again = replace(queued, is_nofollow=False, attempts=0, crashes=0, may_have_sent_form=False)
        return NofollowEnding(
            str(self._identity.of(queued.request)), again.encode() if outcome.output.withheld else ""
        )

    def remember(self, discovered: Discovered, refused: Mapping[int, str], scope_size: int) -> None:
        """Cache the links that need not be offered again. `refused` has the frontier's reasons by position.

        A link that was refused for its depth or for a budget is not cached, since it may yet be accepted.
        """
        for position, key in discovered.link_keys.items():
            if position not in refused:
                self.known.remember(key)
            elif refused[position] == Reason.OUT_OF_SCOPE:
                self.known.remember(key, outside_scope_of=scope_size)
        for url, reason in discovered.refusals:
            if reason in _LASTING_REFUSALS:
                self.known.remember(url)
