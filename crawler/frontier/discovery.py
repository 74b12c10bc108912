"""From the links on a page to candidates for the frontier, which has the last word on scope and dedup."""

import re
from dataclasses import dataclass, field

from crawler.errors import UsageError
from crawler.frontier.entries import Candidate, Kind, QueuedRequest
from crawler.frontier.known_links import KnownLinks
from crawler.model.request import Request, url_fingerprint
from crawler.model.urls import ascii_host, host_of, repeats_itself, site_of
from crawler.options import Options
from crawler.reasons import Reason
from crawler.spiders.spider import SpiderOutput


@dataclass
class Found:
    """What one page offers to the frontier."""

    candidates: list[Candidate] = field(default_factory=list)
    # Each candidate's key in the cache of known links, if it has one.
    keys: list[str | None] = field(default_factory=list)
    refusals: list[tuple[str, str]] = field(default_factory=list)

    def add(self, candidate: Candidate, key: str | None = None) -> None:
        self.candidates.append(candidate)
        self.keys.append(key)


def lane_of(request: Request, options: Options) -> str:
    return "render" if (options.render if request.render is None else request.render) else "fetch"


def allowed_domains(options: Options) -> tuple[str, ...]:
    hosts = []
    for domain in options.allow_domain:
        if not (host := ascii_host(domain.removeprefix("*").removeprefix("."))):
            raise UsageError(f'--allow-domain is "{domain}", but must be a domain like example.com')
        hosts.append(host)
    return tuple(hosts)


class Discovery:
    """One crawl's filters, and the links that this process has already offered for it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._suffixes = tuple(f".{domain}" for domain in allowed_domains(options))
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._plain_lane = "render" if options.render else "fetch"
        self._known = KnownLinks()
        self._generation = -1

    def refusal(self, url: str, kind: Kind = "link") -> str | None:
        """Why a URL is not followed, as far as the options alone can tell."""
        if len(url) > self._options.max_url_length:
            return "url_too_long"
        if repeats_itself(url):
            return "repeating_path"
        if kind == "sitemap":
            return None
        if self._exclude and any(pattern.search(url) for pattern in self._exclude):
            return "excluded"
        if self._include and not any(pattern.search(url) for pattern in self._include):
            return "not_included"
        return None

    def needed_site(self, url: str) -> str:
        """The site that must be in scope for this URL to be followed; nothing if its domain is allowed."""
        return "" if self._suffixes and f".{host_of(url)}".endswith(self._suffixes) else site_of(url)

    def offer(self, found: Found, entry: QueuedRequest, kind: Kind) -> None:
        """Add a redirect's target or a sitemap. A seed's redirect may lead anywhere."""
        if entry.role == "seed":
            found.add(Candidate.of(entry, kind))
        elif reason := self.refusal(entry.url, kind):
            found.refusals.append((self._shortened(entry.url), reason))
        else:
            found.add(Candidate.of(entry, kind, self.needed_site(entry.url)))

    def offer_links(
        self,
        found: Found,
        output: SpiderOutput,
        page: QueuedRequest,
        page_id: int,
        token: str,
        scope_size: int,
    ) -> None:
        """Add the links and requests of a page, less those that this process knows the fate of."""
        lineage = (page.depth + 1, page.url, page.seed or page.url, page_id, token)

        def offer_one(url: str, key: str, fingerprint: int, extras: dict[str, object], lane: str) -> None:
            if reason := self.refusal(url):
                found.refusals.append((self._shortened(url), reason))
            else:
                entry = QueuedRequest(url, extras, lane, *lineage)
                found.add(Candidate.of(entry, "link", self.needed_site(url), fingerprint), key)

        for url in self._known.unknown(output.urls, scope_size):
            offer_one(url, url, url_fingerprint(url), {}, self._plain_lane)
        requests: dict[str, Request] = {}
        for request in output.requests:
            requests.setdefault(str(request.fingerprint()), request)
        for key in self._known.unknown(requests, scope_size):
            request = requests[key]
            offer_one(request.url, key, int(key), request.extras(), lane_of(request, self._options))
        found.refusals += [(self._shortened(url), "declined") for url in output.declined]

    def learn(self, found: Found, refused: dict[int, str], scope_size: int) -> None:
        """Remember what a commit settled. A link refused for its depth or a cap may yet be accepted."""
        for position, key in enumerate(found.keys):
            if key and (reason := refused.get(position)) in (None, "out_of_scope"):
                self._known.remember(key, scope_size if reason else None)
        for url, reason in found.refusals:
            if reason in (Reason.EXCLUDED, Reason.NOT_INCLUDED, Reason.REPEATING_PATH):
                self._known.remember(url)

    def trust_only(self, generation: int) -> None:
        """Forget all that was learnt before the connection to Redis was renewed; Redis may have lost it."""
        if generation != self._generation:
            self._known.forget()
            self._generation = generation

    def _shortened(self, url: str) -> str:
        return url[: self._options.max_url_length + 1000]
