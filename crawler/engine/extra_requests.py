"""Requests that a task makes besides its own: those of a rendered page, and those of a login.

They cannot go back to the queue, so they wait where they are for robots.txt and for their host's turn.
"""

import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from crawler.engine.loaded_crawl import LoadedCrawl
from crawler.engine.request_headers import headers_for
from crawler.engine.robots_fetching import asks_to_try_later, redirect_cookies, robots_request
from crawler.errors import PageError
from crawler.frontier.redis.feedback import Feedback, feedback_from
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.robots_cache import RobotsJob
from crawler.http.failures import status_error
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Response
from crawler.model.session import SessionInfo
from crawler.model.urls import host_of, origin_of
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason


def send_on_loan(send: Callable[[], Response], end_loan: Callable[[Feedback, float], None]) -> Response:
    """Send over a borrowed connection, and give that back with how the host coped and the seconds taken."""
    started, feedback = time.monotonic(), Feedback()
    try:
        response = send()
        feedback = feedback_from(Download(response))
        return response
    except PageError as error:
        feedback = feedback_from(Download(error=error))
        raise
    finally:
        end_loan(feedback, time.monotonic() - started)


class ExtraRequests:
    """Several threads may use it at once."""

    def __init__(self, crawl: LoadedCrawl, lease: Lease) -> None:
        self._crawl, self._lease, self._options = crawl, lease, crawl.options
        self._robots_lock = threading.Lock()
        # Why an origin's robots.txt could not be fetched. This task does not ask for it again.
        self._unreachable: dict[str, PageError] = {}

    def send_when_due(self, url: str, timeout: float, send: Callable[[], Response]) -> Response:
        """Wait at most `timeout` seconds for one of the host's connections, and return `send()`."""
        host, loan, deadline = host_of(url), os.urandom(8).hex(), time.monotonic() + timeout
        robots = self._crawl.robots.cached(origin_of(url))
        crawl_delay = robots.delay if robots and not self._options.ignore_robots else None
        while wait := self._lease.borrow(host, loan, min(timeout, self._options.timeout) + 1, crawl_delay):
            if time.monotonic() + wait > deadline:
                raise PageError(Reason.TIMEOUT, f"{host} was not due in time", retryable=True)
            time.sleep(wait)
        if wait is None:
            raise PageError(Reason.LEASE_LOST, retryable=True)
        return send_on_loan(send, partial(self._lease.end_loan, host, loan))

    def forbidding_rule(self, url: str, jar: Sequence[Cookie], session: SessionInfo | None) -> str | None:
        """The rule of robots.txt that forbids a URL, if any. Raises PageError if the file is unreachable."""
        if self._options.ignore_robots:
            return None
        origin = origin_of(url)
        if not (robots := self._crawl.robots.cached(origin)):
            with self._robots_lock:
                if origin in self._unreachable:
                    raise self._unreachable[origin]
                try:
                    robots = self._wait_for_robots(origin, jar, session)
                except PageError as error:
                    self._unreachable[origin] = error
                    raise
        return robots.forbidding_rule(url)

    def _wait_for_robots(self, origin: str, cookies: Sequence[Cookie], session: SessionInfo | None) -> Robots:
        options, deadline = self._options, time.monotonic() + self._options.timeout
        jar = {cookie.key: cookie for cookie in cookies}

        def download(url: str, _: RobotsJob) -> Response:
            access = self._crawl.frontier.access(url)
            headers = headers_for(url, options, access, jar=[*jar.values()])
            request = robots_request(
                url, headers, options.allow_private or access.is_private_seed, self._lease
            )
            # A session's cookies must go through its own proxy.
            request, timeout = replace(request, session=session), deadline - time.monotonic()
            response = self.send_when_due(url, timeout, lambda: self._crawl.http.fetch(request, timeout))
            if asks_to_try_later(response):
                raise status_error(response)
            jar.update({cookie.key: cookie for cookie in redirect_cookies(response, options)})
            return response

        while not (robots := self._crawl.robots.get(self._lease, origin, download)):
            if time.monotonic() > deadline or not self._lease.peek():
                raise PageError(Reason.ROBOTS_UNREACHABLE, retryable=True)
            time.sleep(0.05)
        return robots
