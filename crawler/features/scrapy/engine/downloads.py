"""The end of Scrapy's downloader, where a request is answered from the response log or by the driver."""

import time
from collections.abc import Callable
from typing import Any

import scrapy
from scrapy import signals
from scrapy.core.downloader import Slot

from crawler.errors import PageError
from crawler.features.scrapy.engine.answers import Answer, scrapy_exception, scrapy_response
from crawler.features.scrapy.engine.crawl_state import CrawlState
from crawler.features.scrapy.engine.rendering import BrowserContexts, page_methods
from crawler.features.scrapy.engine.visit import Visit, open_visit
from crawler.features.scrapy.settings import unsupported_in, wants_browser
from crawler.http.failures import status_error
from crawler.model.download import Download, Skipped
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import resolve
from crawler.reasons import Reason

_UNLIMITED = 1_000_000


class Downloads:
    def __init__(self, crawl: CrawlState, queued_for: Callable[[scrapy.Request], QueuedRequest]) -> None:
        """`queued_for` gives our form of a request that has not come through the scheduler."""
        self._queued_for = queued_for
        self._crawl, engine = crawl, crawl.engine
        self._downloader = downloader = engine.downloader
        # The frontier keeps to these limits instead. DOWNLOAD_SLOTS and AutoThrottle still apply.
        downloader._delay, downloader.domain_concurrency, downloader.ip_concurrency = 0, _UNLIMITED, 0
        downloader.needs_backout = crawl.driver.has_queued_requests
        self._enqueue, downloader._enqueue_request = downloader._enqueue_request, self._enqueue_request
        handlers = downloader.handlers
        self._handle, handlers.download_request_async = handlers.download_request_async, self._answer
        self._download, engine.download_async = engine.download_async, self._download_directly
        # A slot starts a request from whichever task has freed it, so the visit cannot be passed by context.
        self._visits: dict[scrapy.Request, Visit | None] = {}
        self._has_file_seed = False
        self.browser_contexts = BrowserContexts()

    async def _download_directly(self, request: scrapy.Request) -> Any:
        async with self._crawl.side_visit(Visit(self._queued_for(request), "download")) as visit:
            # A site need not have a robots.txt.
            is_optional = request.url.endswith("/robots.txt")
            try:
                response = await self._download(request)
            except Exception as error:
                visit.error = None if is_optional else self._crawl.page_error(error, visit)
                raise
            if response.status >= 400 and visit.download.response and not is_optional:
                visit.error = status_error(visit.download.response)
            return response

    async def _enqueue_request(self, request: scrapy.Request) -> Any:
        self._visits[request] = visit = open_visit()
        try:
            if not (visit and visit.logged_answers):
                return await self._enqueue(request)
            # A logged answer need not wait for its slot.
            request.meta[self._downloader.DOWNLOAD_SLOT], _ = self._downloader._get_slot(request)
            send = self._crawl.crawler.signals.send_catch_log
            send(signals.request_reached_downloader, request=request, spider=self._crawl.spider)
            return await self._downloader._download(Slot(1, 0, 0), request)
        finally:
            self._visits.pop(request, None)

    async def _answer(self, request: scrapy.Request) -> Any:
        if not (visit := self._visits.get(request)):
            # The spider's code has gone round the engine, and called the downloader itself.
            async with self._crawl.side_visit(Visit(self._queued_for(request), "download")) as visit:
                return await self._answer_in(visit, request)
        return await self._answer_in(visit, request)

    async def _answer_in(self, visit: Visit, request: scrapy.Request) -> Any:
        scheme = request.url.partition(":")[0]
        # A link on a page must not be able to read this machine's files.
        self._has_file_seed |= scheme == "file" and visit.queued.role == "seed"
        if scheme == "data" or (scheme == "file" and self._has_file_seed):
            return await self._handle(request)
        if visit.logged_answers:
            answer = visit.logged_answers.popleft()
        elif problem := self._problem_with(request):
            answer = Answer(Download(error=problem), time.time())
        else:
            answer = await self._crawl.driver.fetch(visit, request)
        visit.answers.append(answer)
        if error := answer.download.error:
            visit.is_abandoned |= isinstance(error, Skipped) and visit.kind == "page"
            raise scrapy_exception(error)
        if wants_browser(request, self._crawl.given_settings) and answer.download.response:
            self.browser_contexts.keep_cookies(request, answer.download.response)
        for method, result in zip(page_methods(request), answer.page_results, strict=False):
            method.result = result
        return scrapy_response(answer, request, self._crawl.crawler)

    def _problem_with(self, request: scrapy.Request) -> PageError | None:
        if not request.url.startswith(("http:", "https:")):
            detail = f"cannot request {request.url[:100]}: only http, https and data URLs are supported"
            return PageError(Reason.UNSUPPORTED, detail + ", and file URLs if the spider starts from one")
        if not resolve(request.url):
            return PageError(Reason.BAD_REQUEST, f"{request.url[:100]} is not a valid URL")
        problem = unsupported_in(request, self._crawl.given_settings)
        return PageError(Reason.UNSUPPORTED, problem) if problem else None
