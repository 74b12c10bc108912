"""Rendering a page under the crawl's rules: all that it loads takes its turn and obeys robots.txt."""

import os
import threading
import time
from collections.abc import Callable

from crawler.browser.browser import Browser, Visit
from crawler.engine.crawls import LoadedCrawl
from crawler.engine.exchange import crawl_headers, report_error, report_response, status_error
from crawler.engine.robots_fetching import asks_to_try_later, next_hop, robots_fetch, rules_in
from crawler.errors import PageError
from crawler.frontier import robots_cache, runs
from crawler.frontier.leases import Claim, Lease, Report
from crawler.model.cookie import Cookie
from crawler.model.messages import HttpRequest, Response
from crawler.model.urls import host_of, origin_of
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason


class Rendering:
    """One page in the browser. Its methods are called from several of the browser's threads."""

    def __init__(self, crawl: LoadedCrawl, lease: Lease) -> None:
        self._crawl, self._lease, self._options = crawl, lease, crawl.options
        self._robots_lock = threading.Lock()
        # Origins whose robots.txt could not be had; this page loads nothing from them.
        self._unreachable: set[str] = set()

    def render(
        self,
        browser: Browser,
        fetch: HttpRequest,
        wait_for: str | None,
        claim: Claim,
        on_document: Callable[[Response], None],
    ) -> tuple[Response, list[Cookie]]:
        visit = Visit(
            wait_for,
            claim.cookies,
            on_document,
            self._may_fetch,
            self._headers_for,
            self._is_private,
            self._in_turn,
        )
        return browser.render(fetch, self._crawl.client, self._options, visit)

    def _headers_for(self, url: str) -> dict[str, str]:
        credentials = runs.credentials_for(self._lease.redis, self._crawl.run, origin_of(url))
        return crawl_headers(self._options, credentials)

    def _is_private(self, host: str) -> bool:
        return self._options.allow_private or runs.is_private_seed(self._lease.redis, self._crawl.run, host)

    def _in_turn(self, url: str, seconds: float, send: Callable[[], Response]) -> Response:
        host, loan, give_up_at = host_of(url), os.urandom(8).hex(), time.monotonic() + seconds
        robots = self._crawl.cached_robots(origin_of(url))
        delay = robots.delay if robots and not self._options.ignore_robots else None
        while wait := self._lease.borrow(host, loan, seconds + 1, delay):
            if time.monotonic() + wait > give_up_at:
                raise PageError(Reason.TIMEOUT, f"{host} had no turn free in time", retryable=True)
            time.sleep(wait)
        if wait is None:
            raise PageError(Reason.LEASE_LOST, retryable=True)
        started, report = time.monotonic(), Report()
        try:
            response = send()
            report = report_response(response)
            return response
        except PageError as error:
            report = report_error(error)
            raise
        finally:
            self._lease.repay(host, loan, report, time.monotonic() - started)

    def _may_fetch(self, url: str) -> bool:
        if self._options.ignore_robots:
            return True
        origin = origin_of(url)
        robots = self._crawl.cached_robots(origin)
        if not robots:
            with self._robots_lock:
                try:
                    robots = None if origin in self._unreachable else self._robots_of(origin)
                except PageError:
                    self._unreachable.add(origin)
        return robots is not None and not robots.forbidding_rule(url)

    def _robots_of(self, origin: str) -> Robots:
        """A page that is half loaded cannot go back to the queue, so this waits, and does not retry."""
        give_up_at = time.monotonic() + self._options.timeout
        while not (stored := robots_cache.stored(self._lease.redis, origin)):
            job = robots_cache.take_job(self._lease, origin)
            if job.verdict in ("stale", "failed") or time.monotonic() > give_up_at:
                raise PageError(Reason.ROBOTS_UNREACHABLE)
            if job.verdict != "yours":
                time.sleep(0.05)
                continue
            url = job.url or f"{origin}/robots.txt"
            response = self._fetch_robots(url, give_up_at - time.monotonic())
            if asks_to_try_later(response, is_last_try=False):
                raise status_error(response)
            if target := next_hop(response, job.hops):
                robots_cache.put_redirect(self._lease, origin, target, job.hops + 1)
            else:
                robots_cache.put_file(self._lease, origin, rules_in(response))
        return self._crawl.cache_robots(origin, *stored)

    def _fetch_robots(self, url: str, seconds: float) -> Response:
        fetch = robots_fetch(url, self._headers_for(url), self._is_private(host_of(url)))
        return self._in_turn(url, seconds, lambda: self._crawl.client.fetch(fetch, seconds))
