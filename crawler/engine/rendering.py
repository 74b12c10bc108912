"""Applying a crawl's rules to the subrequests with which a rendered page loads its scripts and data."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from crawler.browser.subrequests import SubrequestRules
from crawler.engine.crawls import LoadedCrawl
from crawler.engine.fetch import download_of
from crawler.engine.request_headers import headers_for
from crawler.engine.robots_fetching import asks_to_try_later, redirect_cookies, robots_request
from crawler.errors import PageError
from crawler.frontier.protocol import Frontier
from crawler.frontier.redis.feedback import Feedback, feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.robots_cache import RobotsJob
from crawler.http.failures import status_error
from crawler.model.cookie import Cookie
from crawler.model.download import Download, HttpRequest, Response
from crawler.model.urls import host_of, origin_of
from crawler.options import Options
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason


def access_rules(frontier: Frontier, options: Options) -> SubrequestRules:
    """The rules for any frontier: which origins get the crawl's secrets, and which hosts may be private."""
    return SubrequestRules(
        headers_for=lambda url: headers_for(url, options, frontier.access(url)),
        allow_private=lambda url: options.allow_private or frontier.access(url).is_private_seed,
    )


class PoliteSubrequests:
    """Adds robots.txt and the hosts' limits, for one page. The browser calls it from several threads."""

    def __init__(self, crawl: LoadedCrawl, lease: Lease) -> None:
        self._crawl, self._lease, self._options = crawl, lease, crawl.options
        self._robots_lock = threading.Lock()
        # This page loads nothing from origins whose robots.txt could not be fetched.
        self._unreachable: set[str] = set()
        # The cookies of the page's site.
        self._jar: Sequence[Cookie] = ()
        self.rules = replace(
            access_rules(crawl.frontier, crawl.options),
            on_document=self._release_connection,
            may_fetch=self._robots_allow,
            when_due=self._send_when_due,
        )

    def _release_connection(self, request: HttpRequest, document: Response) -> None:
        self._jar = request.jar
        # The page's own connection is given back first, or its subrequests might wait for it for ever.
        self._lease.end_fetch(feedback_from(download_of(document, time.time(), self._options), request.jar))

    def _send_when_due(self, url: str, timeout: float, send: Callable[[], Response]) -> Response:
        host, loan, deadline = host_of(url), os.urandom(8).hex(), time.monotonic() + timeout
        robots = self._crawl.robots.cached(origin_of(url))
        crawl_delay = robots.delay if robots and not self._options.ignore_robots else None
        while wait := self._lease.borrow(host, loan, timeout + 1, crawl_delay):
            if time.monotonic() + wait > deadline:
                raise PageError(Reason.TIMEOUT, f"{host} was not due in time", retryable=True)
            time.sleep(wait)
        if wait is None:
            raise PageError(Reason.LEASE_LOST, retryable=True)
        started, feedback = time.monotonic(), Feedback()
        try:
            response = send()
            feedback = feedback_from(Download(response))
            return response
        except PageError as error:
            feedback = feedback_from(Download(error=error))
            raise
        finally:
            self._lease.end_loan(host, loan, feedback, time.monotonic() - started)

    def _robots_allow(self, url: str) -> bool:
        if self._options.ignore_robots:
            return True
        origin = origin_of(url)
        if not (robots := self._crawl.robots.cached(origin)):
            with self._robots_lock:
                try:
                    robots = None if origin in self._unreachable else self._wait_for_robots(origin)
                except PageError:
                    self._unreachable.add(origin)
        return robots is not None and not robots.forbidding_rule(url)

    def _wait_for_robots(self, origin: str) -> Robots:
        """A page that is half loaded cannot go back to the queue, so this waits, and does not retry."""
        deadline = time.monotonic() + self._options.timeout
        jar = {cookie.key: cookie for cookie in self._jar}

        def download(url: str, _: RobotsJob) -> Response:
            headers = headers_for(url, self._options, self._crawl.frontier.access(url), jar=[*jar.values()])
            request = robots_request(url, headers, self.rules.allow_private(url), self._lease)
            timeout = deadline - time.monotonic()
            response = self._send_when_due(url, timeout, lambda: self._crawl.http.fetch(request, timeout))
            if asks_to_try_later(response):
                raise status_error(response)
            jar.update({cookie.key: cookie for cookie in redirect_cookies(response, self._options)})
            return response

        while not (robots := self._crawl.robots.get(self._lease, origin, download)):
            if time.monotonic() > deadline or not self._lease.peek():
                raise PageError(Reason.ROBOTS_UNREACHABLE)
            time.sleep(0.05)
        return robots
