"""Fetching a page again, under its host's limits, to see what changes by itself."""

import time
from dataclasses import replace

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.fetch import fetch
from crawler.engine.spider_hooks import page_of
from crawler.frontier.protocol import Claim, Frontier
from crawler.frontier.redis.feedback import feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Download, Downloader, HttpRequest, Response
from crawler.parsing.page import Page


class SecondFetch:
    def __init__(self, crawl: LoadedCrawl, frontier: Frontier, downloader: Downloader, claim: Claim) -> None:
        self._crawl, self._frontier, self._downloader = crawl, frontier, downloader
        self._lease = Lease(crawl.redis, claim.task)
        # The claim as the commit must give it, since its connection goes back before the second fetch.
        self.claim = claim

    def page(self, first: Download) -> Page | None:
        """None unless the answer is a page again. The first answer stands whatever happens here."""
        if self.claim.holds_connection:
            self._report(first)
            self.claim = replace(self.claim, holds_connection=False)
        # A site may replace its session cookie with every answer, so both answers' cookies count.
        jar = {cookie.key: cookie for cookie in (*self.claim.jar, *first.cookies)}
        claim = replace(self.claim, jar=list(jar.values()), started_at=time.time())
        second = fetch(claim, self, self._crawl.spider, self._crawl.options)
        if not (second.response and first.response):
            return None
        if second.cookies and claim.session:
            self._frontier.end_fetch(claim, second)
        elif second.cookies:
            self._report(second)
        page = page_of(claim, second.response, self._crawl.options)
        return page if page.status == first.response.status and page.is_html else None

    def fetch(self, request: HttpRequest) -> Response:
        if request.render:
            # As for a login, the browser then waits for the host by itself.
            return self._downloader.fetch(replace(request, is_login=True))
        extra_requests, timeout = ExtraRequests(self._crawl, self._lease), self._crawl.options.timeout
        return extra_requests.send_when_due(request.url, timeout, lambda: self._downloader.fetch(request))

    def _report(self, download: Download) -> None:
        # A session's cookies stay out of the run's own jar.
        download = replace(download, cookies=()) if self.claim.session else download
        self._lease.end_fetch(feedback_from(download, self.claim.jar))
