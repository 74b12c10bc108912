"""Fetching another page on behalf of a task, with the crawl's newest cookies."""

from collections.abc import Sequence
from dataclasses import replace

from crawler.engine.extra_requests import ExtraRequests
from crawler.engine.fetch import fetch
from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.errors import PageError
from crawler.features.sessions.frontier import LOGIN_TIMEOUTS
from crawler.features.sessions.redis_store import RedisSessionStore
from crawler.frontier.protocol import Claim
from crawler.frontier.redis.feedback import Feedback, cookie_changes
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.leases import Lease
from crawler.http.cookies import cookie_site
from crawler.model.cookie import Cookie
from crawler.model.download import Downloader, Response
from crawler.model.queued_request import QueuedRequest
from crawler.model.urls import host_of
from crawler.reasons import Reason


class Refetcher:
    """A site may renew its cookie with each answer, and accept only the newest.

    So the cookies are read, and the new ones kept, while the request has its turn at the host.
    """

    def __init__(self, crawl: LoadedCrawl, claim: Claim, downloader: Downloader) -> None:
        self._crawl, self._claim, self._downloader = crawl, claim, downloader
        self._lease = Lease(crawl.redis, claim.task)
        self._extra_requests = ExtraRequests(crawl, self._lease)
        self._sessions = RedisSessionStore(crawl.redis, crawl.run.id, crawl.worker)

    def fetch(self, queued: QueuedRequest) -> Response:
        """Raises PageError."""
        if self._extra_requests.forbidding_rule(queued.url, self._jar(queued.url), self._claim.session):
            raise PageError(Reason.ROBOTS)
        if queued.is_rendered:
            # The browser waits for the host itself.
            return self._send(queued)
        seconds = LOGIN_TIMEOUTS * self._crawl.options.timeout
        return self._extra_requests.send_when_due(queued.url, seconds, lambda: self._send(queued))

    def _send(self, queued: QueuedRequest) -> Response:
        crawl, jar = self._crawl, self._jar(queued.url)
        access = crawl.frontier.access(queued.url)
        claim = replace(self._claim, queued=queued, access=access, jar=jar, refusal=None)
        download = fetch(claim, self._downloader, crawl.spider, crawl.options)
        if download.error:
            raise download.error
        assert download.response
        if download.cookies and claim.session:
            self._sessions.keep_cookies(claim.session.name, claim.session.generation, download.cookies, jar)
        elif download.cookies:
            self._lease.end_fetch(Feedback(cookies=cookie_changes(download.cookies, jar)))
        return download.response

    def _jar(self, url: str) -> Sequence[Cookie]:
        redis, site = self._crawl.redis, cookie_site(host_of(url))
        if session := self._claim.session:
            return self._sessions.read(session.name, site).jar
        stored = redis.command("HVALS", redis.key(Key.COOKIES, run=self._crawl.run.id, site=site))
        return [Cookie.from_json(text.decode()) for text in stored]
