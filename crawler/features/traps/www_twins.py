"""A site that gives the same pages with and without "www.". Each should give one item."""

from dataclasses import dataclass

from cachetools import LRUCache

from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageHooks, PageWork
from crawler.engine.request_headers import headers_for
from crawler.errors import PageError
from crawler.frontier.protocol import Claim
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Downloader, HttpRequest, Response, Skipped, redirect_target
from crawler.model.urls import origin_of, site_of
from crawler.parsing.page import Page
from crawler.reasons import Reason

# After this many pages in a row have given the same answer, a worker takes that answer for the whole host.
PAGES_TO_COMPARE = 10


class WwwTwinHooks(PageHooks):
    def __init__(self, crawl: LoadedCrawl) -> None:
        self._crawl = crawl
        self._agreement: LRUCache[str, int] = LRUCache(10_000)

    def wrap_downloader(self, work: PageWork, downloader: Downloader) -> Downloader:
        return _WwwTwins(work, downloader, self._crawl, self._agreement)


@dataclass(slots=True)
class _WwwTwins:
    """Compares a page on the other name of its seed's host with the same page on the seed's own."""

    _work: PageWork
    _downloader: Downloader
    _crawl: LoadedCrawl
    # By origin: how many pages in a row were the same or, if negative, were not.
    _agreement: LRUCache[str, int]

    def fetch(self, request: HttpRequest) -> Response:
        response, claim = self._downloader.fetch(request), self._work.claim
        if not (twin := _twin_of(claim)):
            return response
        queued = claim.queued
        if any(url.split("/")[2] == twin.split("/")[2] for url in queued.chain):
            # The seed's own name only redirects to this one.
            self._agreement[origin_of(queued.url)] = -PAGES_TO_COMPARE
        if (
            response.status == 200
            and response.media_type == "text/html"
            and self._is_same(claim, response, twin)
        ):
            # Whichever request comes first gives the item, and the twin is not fetched after this.
            fingerprint = self._crawl.run.config.identity_rules.of(queued.request.at(twin))
            if not Lease(self._crawl.redis, claim.task).take_page(str(fingerprint), queued.id):
                raise Skipped(Reason.DUPLICATE, f"it is the same as {twin}", status=response.status)
        return response

    def _is_same(self, claim: Claim, response: Response, twin: str) -> bool:
        key = origin_of(response.url)
        streak = self._agreement.get(key, 0)
        if abs(streak) >= PAGES_TO_COMPARE:
            return streak > 0
        try:
            other = self._fetch_twin(claim, twin)
            is_same = _content(other) == _content(response)
        except PageError:
            is_same = False
        else:
            streak = -PAGES_TO_COMPARE if redirect_target(other) == response.url else streak
        self._agreement[key] = max(streak, 0) + 1 if is_same else min(streak, 0) - 1
        return is_same

    def _fetch_twin(self, claim: Claim, url: str) -> Response:
        crawl, options, access = self._crawl, self._crawl.options, self._crawl.frontier.access(url)
        extra_requests = ExtraRequests(crawl, Lease(crawl.redis, claim.task))
        if extra_requests.forbidding_rule(url, claim.jar, claim.session):
            raise PageError(Reason.ROBOTS)
        headers = headers_for(url, options, access, jar=claim.jar, session=claim.session)
        request = HttpRequest(
            url,
            headers=headers,
            allow_private=options.allow_private or access.is_private_seed,
            session=claim.session,
        )
        return extra_requests.send_when_due(url, options.timeout, lambda: crawl.http.fetch(request))


def _twin_of(claim: Claim) -> str | None:
    """The page's URL on its seed's origin, if the two differ by "www."."""
    url, seed = claim.queued.url, claim.queued.seed
    if not seed or url.split("/", 3)[2] == seed.split("/", 3)[2] or site_of(url) != site_of(seed):
        return None
    # An origin that is a seed's too was asked for by the user.
    is_seeds_origin = claim.access.credentials is not None
    if is_seeds_origin or claim.refusal or claim.queued.is_file or claim.queued.is_rendered:
        return None
    return origin_of(seed) + url.removeprefix(origin_of(url))


def _content(response: Response) -> tuple[object, ...]:
    page = Page(response)
    links = [link.url.partition("//")[2].removeprefix("www.") for link in page.links()]
    return response.status, page.metadata.title, page.text().replace("www.", ""), links
