"""Turning what a page found into candidates. The options filter them here; the frontier does the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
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
from crawler.model.referrer_policy import ReferrerPolicy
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
        self.options = options
        self.identity = identity
        self._suffixes = tuple(f".{domain}" for domain in allowed_domains(options))
        self._include = [url_pattern(text, is_untrusted=options.untrusted) for text in options.include]
        self._exclude = [url_pattern(text, is_untrusted=options.untrusted) for text in options.exclude]
        self.known = KnownLinks()
        # The frontier turns this off once it has stopped counting differing duplicates.
        self.offers_variants = True

    def refusal(self, url: str, *, is_sitemap: bool = False) -> Reason | None:
        """Why a URL is not followed, as far as the options alone can tell."""
        if len(url) > self.options.max_url_length:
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
        if self.options.max_depth is not None and queued.depth > self.options.max_depth:
            return Reason.TOO_DEEP
        # A redirect may pass through URLs that match no --include.
        if self._include and not queued.chain and not any(one.search(queued.url) for one in self._include):
            return Reason.NOT_INCLUDED
        return None

    def needed_site(self, url: str) -> str:
        """The site that must be in scope for this URL to be followed, or "" if its domain is allowed."""
        return "" if self.options.any_host else self.site_unless_allowed(url)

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
        links = _NewLinks(self, claim, outcome)
        for key, fingerprint, variant, queued in links.accepted():
            link_keys[len(candidates)] = key
            site = "" if queued.is_file else self.needed_site(queued.url)
            has_budget = bool(self.options.domain_budget) and not queued.is_file
            candidates.append(
                Candidate.of(queued, "link", site, fingerprint, variant, has_domain_budget=has_budget)
            )
        refusals += links.refusals
        refusals += [(url, Reason.DECLINED) for url in outcome.output.declined]
        refusals += outcome.output.refused
        # A refused URL may be megabytes long. What is kept of it still shows that it was too long.
        longest = self.options.max_url_length + 1000
        return Discovered(candidates, link_keys, [(url[:longest], reason) for url, reason in refusals])

    def _follow_up(self, queued: QueuedRequest, outcome: Outcome) -> Candidate:
        found_as: FoundAs = "sitemap" if queued.is_sitemap else "redirect"
        fingerprint = self.identity.of(queued.request)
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
        page, target = (str(self.identity.of(one.request)) for one in (queued, hop))
        return Candidate.of(queued, "redirect")._replace(unless_page=page, only_if_seen=target)

    def nofollow_ending(self, outcome: Outcome) -> NofollowEnding | None:
        """None unless a link with rel="nofollow" led to the request, and the request has ended for good."""
        queued, record = outcome.queued, outcome.record
        if not queued.is_nofollow or can_be_retried(record.outcome, record.reason):
            return None
        again = replace(queued, is_nofollow=False, attempts=0, crashes=0, may_have_sent_form=False)
        return NofollowEnding(
            str(self.identity.of(queued.request)), again.encode() if outcome.output.withheld else ""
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


# A link's key in `KnownLinks`, its fingerprint, its variant and its request.
_Link = tuple[str, int, str, QueuedRequest]


class _NewLinks:
    """The links of one page that are not in the cache. A link is a plain URL, a request or a file."""

    def __init__(self, discovery: Discovery, claim: Claim, outcome: Outcome) -> None:
        self._discovery, self._options, self._identity = discovery, discovery.options, discovery.identity
        self._page, self._scope_size, self._output = claim.queued, claim.scope_size, outcome.output
        page = claim.queued
        self._page_depth = page.sitemap_depth if outcome.output.is_from_sitemap else page.depth
        self._link_depth = max(0, self._page_depth + outcome.output.added_depth)
        self._ancestry = (page.url, page.seed or page.url, outcome.record.id, claim.task.token)
        # The URL and the reason of each link that `accepted` has passed over so far.
        self.refusals: list[tuple[str, str]] = []

    def accepted(self) -> Iterator[_Link]:
        return chain(self._plain_urls(), self._requests(), self._files())

    def _unknown(self, keys: Iterable[str]) -> list[str]:
        return self._discovery.known.unknown(keys, self._scope_size)

    def _accepts(self, url: str, *, is_file: bool = False) -> bool:
        reason = self._discovery.refusal(url)
        # A file may be anywhere, as on a CDN, so neither the scope nor --include applies to it.
        if not reason or (is_file and reason == Reason.NOT_INCLUDED):
            return True
        self.refusals.append((url, reason))
        return False

    def _policy(self, url: str) -> ReferrerPolicy:
        return self._output.link_policies.get(url, self._output.referrer_policy)

    def _plain_urls(self) -> Iterator[_Link]:
        role: Role = "listed" if self._output.is_from_sitemap else "page"
        queue = "render" if self._options.renders else "fetch"
        # Only a browser can show a hash route.
        queue_of_routes = "render" if self._options.renders_when_needed else queue
        marked, urls = self._output.nofollow_urls, self._output.urls
        keys = [_NOFOLLOW + url if url in marked else url for url in urls] if marked else urls
        for key in self._unknown(keys):
            if self._accepts(url := key.removeprefix(_NOFOLLOW)):
                queued = QueuedRequest(
                    url,
                    {},
                    queue_of_routes if "#" in url else queue,
                    self._link_depth,
                    *self._ancestry,
                    role,
                    referrer_policy=self._policy(url),
                    is_nofollow=key != url,
                )
                yield key, self._identity.of_url(url), "", queued

    def _requests(self) -> Iterator[_Link]:
        marked, has_variants = self._output.nofollow_urls, self._discovery.offers_variants
        requests: dict[str, tuple[int, str, Request]] = {}
        for request in self._output.requests:
            request = request.routed(queue_for(request, self._options) == "render")
            fingerprint = self._identity.of(request)
            variant = self._identity.variant_of(request, fingerprint) if has_variants else ""
            key = variant or str(fingerprint)
            requests.setdefault(
                _NOFOLLOW + key if request.url in marked else key, (fingerprint, variant, request)
            )
        for key in self._unknown(requests):
            fingerprint, variant, request = requests[key]
            if self._accepts(request.url):
                queued = QueuedRequest(
                    request.url,
                    request.extras(),
                    queue_for(request, self._options),
                    self._link_depth,
                    *self._ancestry,
                    hop_id=self._identity.own_id(request),
                    referrer_policy=self._policy(request.url),
                    is_nofollow=request.url in marked,
                )
                yield key, fingerprint, variant, queued

    def _files(self) -> Iterator[_Link]:
        session = self._page.extras.get("session")
        assets = {
            file_request(self._identity.key(url), session, ASSET_PARSER).fingerprint(): url
            for url in self._output.assets
            if url not in self._output.action_links
        }
        files = file_urls(self._output.items) | assets
        for key in self._unknown(map(str, files)):
            id = int(key)
            if self._accepts(url := files[id], is_file=True):
                extras = file_request(url, session, ASSET_PARSER if id in assets else FILE_PARSER).extras()
                # A file is a part of its page, so it has that page's depth.
                queued = QueuedRequest(
                    url, extras, "fetch", self._page_depth, *self._ancestry, "file", hop_id=id
                )
                yield key, id, "", replace(queued, referrer_policy=self._policy(url))
