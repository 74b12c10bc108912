"""A site that gives the same pages with and without "www.". Each should give one item."""

from cachetools import LRUCache

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.request_headers import headers_for
from crawler.errors import PageError
from crawler.frontier.protocol import Claim, Frontier, FrontierWrapper
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Downloader, HttpRequest, Response, Skipped
from crawler.model.queued_request import PageTask
from crawler.model.urls import origin_of, redirect_target, site_of
from crawler.parsing.page import Page
from crawler.reasons import Reason

# After this many pages in a row have given the same answer, a worker takes that answer for the whole host.
PAGES_TO_COMPARE = 10


class WwwTwinFeature:
    def __init__(self) -> None:
        self._agreement: LRUCache[tuple[str, str], int] = LRUCache(10_000)

    def wrap(
        self, task: PageTask, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader
    ) -> tuple[Frontier, Downloader]:
        if crawl.spider.source.kind != "site":
            return frontier, downloader
        twins = _WwwTwins(frontier, downloader, crawl, self._agreement)
        return twins, twins

    def close(self) -> None:
        pass


class _WwwTwins(FrontierWrapper):
    """Compares a page on the other name of its seed's host with the same page on the seed's own.

    It is one task's frontier and its downloader, since the fetch needs to know the claim.
    """

    _claim: Claim | None = None

    def __init__(
        self,
        inner: Frontier,
        downloader: Downloader,
        crawl: LoadedCrawl,
        agreement: LRUCache[tuple[str, str], int],
    ) -> None:
        super().__init__(inner)
        self._downloader, self._crawl = downloader, crawl
        # By run and origin: how many pages in a row were the same or, if negative, were not.
        self._agreement = agreement

    def claim(self, task: PageTask) -> Claim | None:
        self._claim = self.inner.claim(task)
        return self._claim

    def fetch(self, request: HttpRequest) -> Response:
        response, claim = self._downloader.fetch(request), self._claim
        if not claim or not (twin := _twin_of(claim)):
            return response
        queued = claim.queued
        if any(url.split("/")[2] == twin.split("/")[2] for url in queued.chain):
            # The seed's own name only redirects to this one.
            self._agreement[claim.task.run, origin_of(queued.url)] = -PAGES_TO_COMPARE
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
        key = claim.task.run, origin_of(response.url)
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
