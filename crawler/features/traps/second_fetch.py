"""Fetching a page again, under its host's limits, to see what changes by itself."""

import time
from dataclasses import replace

from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.fetch import fetch
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.page_hooks import PageWork
from crawler.engine.spider_hooks import page_of
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Download, HttpRequest, Response
from crawler.parsing.page import Page


class SecondFetch:
    def __init__(self, crawl: LoadedCrawl, work: PageWork) -> None:
        self._crawl, self._work = crawl, work

    def page(self, first: Download) -> Page | None:
        """None unless the answer is a page again. The first answer stands whatever happens here."""
        work = self._work
        work.release_connection(self._crawl, first)
        # A site may replace its session cookie with every answer, so both answers' cookies count.
        jar = {cookie.key: cookie for cookie in (*work.claim.jar, *first.cookies)}
        claim = replace(work.claim, jar=list(jar.values()), started_at=time.time())
        second = fetch(claim, self, self._crawl.spider, self._crawl.options)
        if not (second.response and first.response):
            return None
        if second.cookies and claim.session:
            work.frontier.end_fetch(claim, second)
        elif second.cookies:
            work.report_fetch(self._crawl, second)
        page = page_of(claim, second.response, self._crawl.options)
        return page if page.status == first.response.status and page.is_html else None

    def fetch(self, request: HttpRequest) -> Response:
        crawl, downloader = self._crawl, self._work.downloader
        if request.render:
            # As for a login, the browser then waits for the host by itself.
            return downloader.fetch(replace(request, is_login=True))
        extra_requests = ExtraRequests(crawl, Lease(crawl.redis, self._work.task))
        return extra_requests.send_when_due(
            request.url, crawl.options.timeout, lambda: downloader.fetch(request)
        )
