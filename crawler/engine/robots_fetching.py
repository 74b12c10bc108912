"""Getting an origin's robots.txt by RFC 9309. The first task to need it fetches it for the cluster."""

from crawler.engine.crawls import LoadedCrawl
from crawler.engine.exchange import headers_for, report_error, report_response, status_error
from crawler.engine.turns import PutBack, backoff, take_turn
from crawler.errors import PageError
from crawler.frontier import robots_cache
from crawler.frontier.leases import Lease, Report
from crawler.frontier.robots_cache import RobotsJob
from crawler.model.messages import HttpRequest, Response
from crawler.model.urls import origin_of, redirect_target
from crawler.parsing.robots_txt import MAX_BYTES, Robots
from crawler.reasons import Reason

_MAX_REDIRECTS = 5
_BUSY_SECONDS = 0.3
# These would stop every page too, and say more than "robots_unreachable".
_OWN_REASONS = ("tls", "private_address", "proxy")


class NoAnswer(Exception):
    """The origin could not be reached, and the caller has another to try."""


def robots_for(crawl: LoadedCrawl, lease: Lease, worker: str) -> Robots:
    """Raises PutBack while the file is to be waited for, and PageError when it cannot be had."""
    origin = origin_of(lease.message.url)
    while not (robots := crawl.cached_robots(origin)):
        if stored := robots_cache.stored(lease.redis, origin):
            return crawl.cache_robots(origin, *stored)
        job = robots_cache.take_job(lease, origin)
        if job.verdict == "yours":
            _fetch_step(crawl, lease, worker, origin, job)
        elif job.verdict == "failed":
            raise PageError(job.reason, job.detail)
        elif job.verdict != "ready":
            lease.park(hold_seconds=_BUSY_SECONDS)
            raise PutBack
    return robots


def _fetch_step(crawl: LoadedCrawl, lease: Lease, worker: str, origin: str, job: RobotsJob) -> None:
    """Make one request towards the file, and record where that leaves the job."""
    url, options = job.url or f"{origin}/robots.txt", crawl.options
    claim = take_turn(lease, url, worker, options.timeout)
    fetch = robots_fetch(url, headers_for(url, {}, options, claim), options.allow_private or claim.private)
    try:
        response = crawl.client.fetch(fetch)
    except PageError as error:
        entry = lease.entry()
        if entry and entry.request.scheme_was_guessed and not job.hops and lacks_https(error):
            lease.free(Report(), again=True)
            raise NoAnswer from error
        lease.free(report_error(error), again=True)
        return _record_failure(crawl, lease, origin, job, error)

    report = report_response(response)
    # robots.txt stands outside the crawl's figures.
    lease.free(Report(report.signal, report.unanswered, report.pause_seconds), again=True)
    if asks_to_try_later(response, is_last_try=job.failures >= options.retries):
        return _record_failure(crawl, lease, origin, job, status_error(response))
    if target := next_hop(response, job.hops):
        return robots_cache.put_redirect(lease, origin, target, job.hops + 1)
    return robots_cache.put_file(lease, origin, rules_in(response))


def robots_fetch(url: str, headers: dict[str, str], allow_private: bool) -> HttpRequest:
    # One byte more, so that the reader can tell a line that was cut.
    return HttpRequest(url, "GET", headers, None, allow_private, truncate_at=MAX_BYTES + 1)


def next_hop(response: Response, hops: int) -> str | None:
    return redirect_target(response) if 300 <= response.status < 400 and hops < _MAX_REDIRECTS else None


def rules_in(response: Response) -> bytes:
    """A file that is unavailable has no rules (section 2.3.1.3)."""
    return response.body if 200 <= response.status < 300 else b""


def lacks_https(error: PageError) -> bool:
    return error.status is None and error.reason in (
        Reason.CONNECTION,
        Reason.TLS,
        Reason.TIMEOUT,
        Reason.BAD_RESPONSE,
    )


def asks_to_try_later(response: Response, *, is_last_try: bool) -> bool:
    # Any 4xx allows everything (section 2.3.1.3), but a 408 or 429 is worth asking again first.
    return response.status >= 500 or (response.status in (408, 429) and not is_last_try)


def _record_failure(crawl: LoadedCrawl, lease: Lease, origin: str, job: RobotsJob, error: PageError) -> None:
    final = not error.retryable or job.failures >= crawl.options.retries
    if error.reason not in _OWN_REASONS:
        error = PageError(Reason.ROBOTS_UNREACHABLE, f"{origin}/robots.txt: {error}")
    robots_cache.put_failure(lease, origin, error, job.failures + 1, final=final)
    if final:
        raise error
    lease.park(hold_seconds=backoff(crawl.options, job.failures))
    raise PutBack
