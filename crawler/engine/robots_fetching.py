"""Fetching and obeying robots.txt, by RFC 9309. The first task that needs a file fetches it for all."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crawler.engine.fetch import download_of, should_try_http
from crawler.engine.request_headers import headers_for
from crawler.errors import LocalFault, PageError
from crawler.frontier.protocol import Claim, FrontierWrapper
from crawler.frontier.redis import robots_cache
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import Feedback, feedback_from
from crawler.frontier.redis.frontier import CRASHED_DETAIL, RedisFrontier
from crawler.frontier.redis.leases import Lease
from crawler.frontier.redis.robots_cache import Requester, RobotsJob
from crawler.frontier.redis.runs import Run
from crawler.http.failures import status_error
from crawler.model.cookie import Cookie
from crawler.model.download import Download, Downloader, HttpRequest, Response, Skipped, redirect_target
from crawler.model.queued_request import PageTask
from crawler.model.urls import origin_of
from crawler.options import Options
from crawler.parsing.robots_txt import MAX_BYTES, Robots
from crawler.reasons import Reason

MAX_REDIRECTS = 5
# How long a host's requests wait before they look again whether another task has fetched its robots.txt.
_RECHECK_SECONDS = 0.3
# These would stop every page too, and they tell the user more than "robots_unreachable" does.
_REPORTED_AS_THEY_ARE = (Reason.TLS, Reason.PRIVATE_ADDRESS, Reason.PROXY)

# The size of the cache of parsed files, and what each costs beyond its own bytes.
_CACHE_BYTES = 4_000_000
_CACHE_ENTRY_BYTES = 400


class RobotsFiles:
    """One crawl's robots.txt files. Each comes from this process's cache, from Redis, or from the site."""

    def __init__(self, redis: RedisConnection, run: Run) -> None:
        self._user_agent = run.config.options.user_agent
        self.requester = partial(Requester.of, redis, run)
        self._cache: dict[str, tuple[Robots, float]] = {}
        self._cached_bytes = 0

    def cached(self, origin: str) -> Robots | None:
        robots, expires_at = self._cache.get(origin, (None, 0))
        return robots if expires_at > time.time() else None

    def get(
        self, lease: Lease, origin: str, download: Callable[[str, RobotsJob], Response | None]
    ) -> Robots | None:
        """The origin's rules, or None if they must be waited for. Raises PageError if they cannot be had.

        `download` makes one request on the way to the file, or returns None if it cannot do so now.
        """
        while not (robots := self.cached(origin)):
            requester = self.requester(origin)
            if stored := robots_cache.stored(lease.redis, origin, requester):
                return self._remember(origin, *stored)
            job = robots_cache.take_job(lease, origin, requester)
            if job.verdict == "failed":
                raise PageError(job.reason, job.detail)
            if job.verdict == "crashed":
                raise PageError(Reason.CRASHED, CRASHED_DETAIL)
            if job.verdict == "ready":
                continue
            if job.verdict != "yours" or not (response := download(job.url or f"{origin}/robots.txt", job)):
                return None
            status = response.status
            if 300 <= status < 400 and job.hops < MAX_REDIRECTS and (target := redirect_target(response)):
                robots_cache.put_redirect(lease, origin, requester, target, job.hops + 1)
            elif 200 <= status < 300:
                robots_cache.put_file(lease, origin, requester, response.body)
            else:
                # A file that is unavailable has no rules (section 2.3.1.3).
                robots_cache.put_file(lease, origin, requester, b"", is_refusal=status not in (404, 410))
        return robots

    def _remember(self, origin: str, body: bytes, seconds: float) -> Robots:
        self._cached_bytes += len(body) + _CACHE_ENTRY_BYTES
        if self._cached_bytes > _CACHE_BYTES:
            self._cache, self._cached_bytes = {}, len(body)
        robots = Robots.parse(body, self._user_agent)
        self._cache[origin] = robots, time.time() + seconds
        return robots


class RobotsFrontier(FrontierWrapper):
    """Reads the origin's robots.txt before each claim, and skips the requests that it forbids."""

    inner: RedisFrontier

    def __init__(self, inner: RedisFrontier, files: RobotsFiles, http: Downloader, options: Options) -> None:
        super().__init__(inner)
        self._files = files
        self._http = http
        self._options = options

    def claim(self, task: PageTask) -> Claim | None:
        obeys = not self._options.ignore_robots
        if not obeys and not self._needs_sitemaps(task):
            return self.inner.claim(task)
        lease = Lease(self.inner.redis, task)
        try:
            robots = self._files.get(lease, origin_of(task.url), partial(self._download, lease))
        except PageError as error:
            if obeys or isinstance(error, Skipped):
                return self.inner.claim_without_fetch(task, error)
            robots = Robots()
        if robots is None:
            lease.requeue(recheck_in=_RECHECK_SECONDS)
            return None
        if obeys and (rule := robots.forbidding_rule(task.url)):
            claim = self.inner.claim_without_fetch(task, Skipped(Reason.ROBOTS, rule))
        else:
            claim = self.inner.claim(task, robots.delay if obeys else 0)
        if claim and claim.queued.role == "seed":
            return replace(claim, sitemaps=robots.sitemaps)
        return claim

    def _needs_sitemaps(self, task: PageTask) -> bool:
        """Under --ignore-robots, the file is still read for the sitemaps that it names."""
        queued = self.peek(task) if self._options.sitemaps else None
        return queued is not None and queued.role == "seed"

    def _download(self, lease: Lease, url: str, job: RobotsJob) -> Response | None:
        """Make one request for robots.txt under the task's own lease, as politely as for a page."""
        options = self._options
        if not (reply := self.inner.claim_host(lease.task, url, options.timeout)):
            return None
        headers = headers_for(url, options, reply.access, jar=reply.jar)
        try:
            response = self._http.fetch(
                robots_request(url, headers, options.allow_private or reply.access.is_private_seed, lease)
            )
        except LocalFault as fault:
            lease.requeue_after(fault)
            return None
        except PageError as error:
            queued = lease.peek()
            if queued and not job.hops and should_try_http(queued, error):
                lease.end_fetch(Feedback(), will_claim_again=True)
                raise Skipped(Reason.NO_HTTPS) from error
            lease.end_fetch(feedback_from(Download(error=error)), will_claim_again=True)
            self._record_failure(lease, job, error)
            return None
        # Requests for robots.txt are left out of the crawl's figures.
        feedback = feedback_from(Download(response, cookies=redirect_cookies(response, options)), reply.jar)
        lease.end_fetch(replace(feedback, stats={}), will_claim_again=True)
        if asks_to_try_later(response):
            self._record_failure(lease, job, status_error(response))
            return None
        return response

    def _record_failure(self, lease: Lease, job: RobotsJob, error: PageError) -> None:
        """Hold the host's requests back until the next try. After the last try, raise the error."""
        origin = origin_of(lease.task.url)
        is_final = not error.retryable or job.failures >= self._options.retries
        if error.reason not in _REPORTED_AS_THEY_ARE:
            error = PageError(Reason.ROBOTS_UNREACHABLE, f"{origin}/robots.txt: {error}")
        robots_cache.put_failure(
            lease, origin, self._files.requester(origin), error, job.failures + 1, final=is_final
        )
        if is_final:
            raise error
        lease.requeue(hold_seconds=self.inner.backoff(job.failures))


def robots_request(url: str, headers: dict[str, str], allow_private: bool, lease: Lease) -> HttpRequest:
    # One byte more than the limit is read, so that the parser can tell whether the last line was cut.
    return HttpRequest(
        url, "GET", headers, None, allow_private, truncate_at=MAX_BYTES + 1, wait_for_turn=lease.wait_for_turn
    )


def redirect_cookies(response: Response, options: Options) -> list[Cookie]:
    """The cookies that the next hop may need. The file's own are left out, lest they replace a session."""
    return [*download_of(response, time.time(), options).cookies] if 300 <= response.status < 400 else []


def asks_to_try_later(response: Response) -> bool:
    # Section 2.3.1.3 lets a crawler take any 4xx for a file without rules, but these two only mean "not now".
    return response.status >= 500 or response.status in (408, 429)
