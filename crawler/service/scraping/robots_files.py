"""Each origin's robots.txt as a visitor without a login gets it: from memory, Redis or the site."""

import threading
from collections.abc import Callable

from cachetools import TTLCache

from crawler.engine.robots_fetching import MAX_REDIRECTS, asks_to_try_later
from crawler.errors import PageError
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.single_pages import share_robots, shared_robots
from crawler.model.download import Response, redirect_target
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason
from crawler.service.keyed_locks import KeyedLocks

_KEPT_SECONDS, _KEPT_RULES = 300, 50_000


class RobotsFiles:
    def __init__(self, redis: RedisConnection) -> None:
        self._redis, self._fetching = redis, KeyedLocks()
        self._parsed: TTLCache[tuple[str, str], Robots] = TTLCache(
            _KEPT_RULES, _KEPT_SECONDS, getsizeof=lambda robots: min(10 + len(robots.rules), _KEPT_RULES)
        )
        self._lock = threading.Lock()

    def rules_of(
        self, origin: str, user_agent: str, download: Callable[[str], Response], deadline: float
    ) -> Robots:
        """Raises PageError if the file cannot be had."""
        try:
            with self._fetching.held(origin, deadline):
                with self._lock:
                    robots = self._parsed.get((origin, user_agent))
                if not robots:
                    body = shared_robots(self._redis, origin) or self._fetch(origin, download)
                    robots = Robots.parse(body, user_agent)
                    with self._lock:
                        self._parsed[origin, user_agent] = robots
                return robots
        except TimeoutError:
            raise PageError(Reason.TIMEOUT, f"{origin}/robots.txt did not come in time") from None

    def _fetch(self, origin: str, download: Callable[[str], Response]) -> bytes:
        response = download(f"{origin}/robots.txt")
        for _ in range(MAX_REDIRECTS):
            if not (300 <= response.status < 400 and (target := redirect_target(response))):
                break
            response = download(target)
        if asks_to_try_later(response):
            problem = f"{origin}/robots.txt answered with the status {response.status}"
            raise PageError(Reason.ROBOTS_UNREACHABLE, problem, status=response.status)
        body = response.body if response.status < 300 else b""
        # A site that has refused the file may give it to a crawl that has a login.
        if response.status < 300 or response.status in (404, 410):
            share_robots(self._redis, origin, body)
        return body
