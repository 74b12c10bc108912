"""The life of one page."""

import logging
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from crawler.archive import capturing
from crawler.engine import endings
from crawler.engine.crawls import LoadedCrawl
from crawler.engine.endings import Ending
from crawler.engine.exchange import headers_for, report_error, report_response
from crawler.engine.robots_fetching import NoAnswer, lacks_https, robots_for
from crawler.engine.turns import PutBack, Skip, backoff, take_turn
from crawler.errors import PageError
from crawler.frontier.connection import BATCH
from crawler.frontier.discovery import Found
from crawler.frontier.entries import QueuedRequest
from crawler.frontier.leases import Claim, Lease, Report, cookie_changes
from crawler.http.cookies import received_cookies
from crawler.model.capture import Capture
from crawler.model.messages import HttpRequest, Response
from crawler.model.record import Commit
from crawler.parsing.robots_txt import Robots
from crawler.reasons import Reason

if TYPE_CHECKING:
    from crawler.engine.engine import Engine

log = logging.getLogger(__name__)

# While parses are this quick, the commit gives the connection back, which saves a trip to Redis.
_QUICK_PARSE_SECONDS = 0.05
_QUICK_PARSES_NEEDED = 3
_QUICK_BODY_BYTES = 1_000_000
_A_YEAR = 365 * 86_400


@dataclass(frozen=True)
class Result:
    """What a task shows in Flower, and its countdown if it is to be retried."""

    summary: str
    retry_in: float | None = None


PUT_BACK = Result("put back")


class Visit:
    """One task's work on one request."""

    def __init__(self, engine: "Engine", crawl: LoadedCrawl, lease: Lease) -> None:
        self._engine, self._crawl, self._lease = engine, crawl, lease
        self._options, self._url = crawl.options, lease.message.url
        self._claim: Claim | None = None
        self._known_entry: QueuedRequest | None = None
        self._robots: Robots | None = None
        self._report: Report | None = None
        self._response: Response | None = None
        self._error_status: int | None = None
        self._cookies_set: set[str] = set()
        # Why there is no response to parse: the outcome, the reason and the detail.
        self._problem: list[str] | None = None
        self._fetched_at = time.time()

    def run(self) -> Result:
        response = None
        try:
            self._obey_robots()
            stored = self._recall()
            claim = self._claim_host()
            response = self._fetch(claim, stored)
            ending = self._parse(response)
        except Skip as skip:
            ending = Ending("skipped", skip.reason, skip.detail or None)
            self._problem = ["skipped", skip.reason, skip.detail]
        except NoAnswer:
            ending = endings.over_http(self._entry)
            self._problem = ["skipped", "no_https", ""]
        except PageError as error:
            if error.retryable and self._entry.attempts < self._options.retries:
                return self._retry(error)
            ending = self._fail(error)
            self._problem = None if response else ["failed", error.reason, error.detail]
        return self._commit(ending)

    @property
    def _entry(self) -> QueuedRequest:
        """It comes with the claim, and is read apart only for a request that ends without one."""
        self._known_entry = self._known_entry or self._lease.entry()
        if not self._known_entry:
            raise PutBack
        return self._known_entry

    def _obey_robots(self) -> None:
        if not self._options.ignore_robots:
            self._robots = robots_for(self._crawl, self._lease, self._engine.worker)
            if rule := self._robots.forbidding_rule(self._url):
                raise Skip("robots", rule)
        elif self._options.sitemaps and self._entry.role == "seed":
            # Only for the sitemaps that it names.
            try:
                self._robots = robots_for(self._crawl, self._lease, self._engine.worker)
            except PageError:
                self._robots = Robots()

    def _recall(self) -> Capture | None:
        """Before the claim, since a slow store would bunch up fetches that have had their turns."""
        run = self._crawl.run
        return (
            self._engine.recall.page_for(run, self._entry)
            if self._options.archive and run.number > 1
            else None
        )

    def _claim_host(self) -> Claim:
        options = self._options
        delay = self._robots.delay if self._robots and not options.ignore_robots else 0
        # A person at a debugger may take any time.
        allowed = _A_YEAR if self._engine.serial else 2 * (options.timeout + options.parse_timeout)
        self._claim = claim = take_turn(self._lease, self._url, self._engine.worker, allowed, delay)
        self._known_entry, self._fetched_at = QueuedRequest.decode(claim.entry), time.time()
        return claim

    def _fetch(self, claim: Claim, stored: Capture | None) -> Response:
        entry, request = self._entry, self._entry.request
        headers = headers_for(self._url, request.headers, self._options, claim)
        conditions = capturing.conditions(stored, headers) if stored else {}
        fetch = HttpRequest(
            self._url,
            request.method,
            headers | conditions,
            request.body,
            self._options.allow_private or claim.private,
            partial(endings.wants_body, entry, request, self._crawl.spider),
        )
        try:
            if entry.queue == "render":
                return self._render(fetch, claim)
            response = self._crawl.client.fetch(fetch)
        except PageError as error:
            if request.scheme_was_guessed and lacks_https(error) and not self._response:
                raise NoAnswer from error
            self._report = report_error(error)
            raise
        self._note_response(response, claim)
        if stored and conditions and response.status == 304:
            self._response = response = capturing.renewed(stored, response, fetch.wants)
            self._cookies_set.update(stored.cookies)
        return response

    def _note_response(self, response: Response, claim: Claim) -> None:
        cookies = received_cookies(response, self._fetched_at)
        self._response, self._cookies_set = response, {cookie.name for cookie in cookies}
        self._report = report_response(response, cookies, claim.cookies)

    def _render(self, fetch: HttpRequest, claim: Claim) -> Response:
        from crawler.engine.rendering import Rendering

        def on_document(document: Response) -> None:
            # What the page loads needs the connection.
            self._note_response(document, claim)
            self._free_connection()

        rendering, wait_for = Rendering(self._crawl, self._lease), self._entry.request.wait_for
        response, cookies = rendering.render(self._engine.browser, fetch, wait_for, claim, on_document)
        self._response = response
        self._cookies_set.update(cookie.name for cookie in cookies)
        self._report = Report(cookies=cookie_changes(cookies, claim.cookies, time.time()))
        return response

    def _parse(self, response: Response) -> Ending:
        crawl = self._crawl
        if crawl.quick_parses < _QUICK_PARSES_NEEDED or len(response.body) > _QUICK_BODY_BYTES:
            self._free_connection()
        started = time.monotonic()
        try:
            with self._engine.parses.watching(self._url, self._options.parse_timeout):
                return endings.read_response(
                    self._entry,
                    response,
                    crawl.spider,
                    self._options,
                    set_cookie=bool(self._cookies_set),
                    fetched_at=self._fetched_at,
                )
        finally:
            is_quick = time.monotonic() - started < _QUICK_PARSE_SECONDS
            crawl.quick_parses = crawl.quick_parses + 1 if is_quick else 0

    def _free_connection(self) -> None:
        if self._report:
            self._lease.free(self._report)
            self._report = None

    def _retry(self, error: PageError) -> Result:
        countdown = self._lease.retry(self._report, backoff(self._options, self._entry.attempts))
        self._log(logging.INFO, f"will be retried after {error}")
        return PUT_BACK if countdown is None else Result(error.reason, countdown)

    def _fail(self, error: PageError) -> Ending:
        self._error_status, logged = error.status, self._crawl.logged_errors
        # A bug in a parser tends to strike every page, so each is said aloud once.
        is_news = error.reason == Reason.PARSER_ERROR and error.detail not in logged and len(logged) < 20
        if is_news:
            logged.add(error.detail)
        self._log(logging.WARNING if is_news else logging.INFO, f"failed with {error}")
        with self._engine.parses.watching(self._url, self._options.parse_timeout):
            return endings.failure(self._entry, error, self._crawl.spider, self._options)

    def _commit(self, ending: Ending) -> Result:
        entry, output, redis = self._entry, ending.output, self._lease.redis
        record = endings.record_of(
            entry, ending, entry.attempts + bool(self._claim), self._fetched_at, self._response
        )
        if record.status is None and self._error_status:
            record = replace(record, status=self._error_status)
        generation, scope_size = redis.generation, self._claim.scope_size if self._claim else 0
        found = self._discover(ending, record.id, generation, scope_size)
        joins_scope = endings.site_that_joins_scope(entry, ending)
        refused, last = self._admit_ahead(found, joins_scope)
        capture = self._capture(record.status) if self._options.archive else None
        admitted = self._lease.commit(
            Commit(0, record, output.items, found.refusals, entry.url, output.files, capture),
            found.candidates[last:],
            report=self._report,
            is_page=bool(self._claim)
            and entry.role in ("page", "seed")
            and ending.reason not in endings.FREE_OF_BUDGET,
            joins_scope=joins_scope,
            release=not self._engine.serial,
        )
        if not admitted.held:
            return Result("lease lost")
        self._engine.send(admitted.messages)
        if generation == redis.generation:
            refused |= {last + position: reason for position, reason in admitted.refused.items()}
            self._crawl.discovery.learn(found, refused, scope_size)
        noun = "item" if len(output.items) == 1 else "items"
        summary = f"{record.outcome}: {record.reason or record.status}, {len(output.items)} {noun}"
        self._log(logging.DEBUG, summary)
        return Result(summary)

    def _capture(self, status: int | None) -> Capture:
        capture = replace(capturing.asking(self._entry), fetched_at=self._fetched_at)
        if self._entry.role == "seed" and self._robots:
            capture = replace(capture, sitemaps=list(self._robots.sitemaps))
        if self._problem or not self._response:
            return replace(capture, status=status, problem=self._problem)
        return capturing.answered(capture, self._response, sorted(self._cookies_set))

    def _discover(self, ending: Ending, page_id: int, generation: int, scope_size: int) -> Found:
        entry, token, discovery = self._entry, self._lease.message.token, self._crawl.discovery
        found, others = Found(), list(ending.others)
        if self._options.sitemaps and entry.role == "seed" and self._robots and not ending.location:
            others += endings.sitemaps_of(entry, self._robots)
        with self._engine.parses.watching(self._url, self._options.parse_timeout):
            discovery.trust_only(generation)
            for other, kind in others:
                discovery.offer(found, replace(other, parent_task=token), kind)
            discovery.offer_links(found, ending.output, entry, page_id, token, scope_size)
        return found

    def _admit_ahead(self, found: Found, joins_scope: str | None) -> tuple[dict[int, str], int]:
        """Admit all but the last batch of candidates. Returns those refused, and where the last starts."""
        refused: dict[int, str] = {}
        start = 0
        while len(found.candidates) - start > BATCH:
            self._free_connection()
            admitted = self._lease.admit(found.candidates[start : start + BATCH], joins_scope)
            if admitted is None:
                time.sleep(1)
                continue
            if not admitted.held:
                raise PutBack
            self._engine.send(admitted.messages)
            refused |= {start + position: reason for position, reason in admitted.refused.items()}
            start += BATCH
        return refused, start

    def _log(self, level: int, what: str) -> None:
        if log.isEnabledFor(level):
            about = {
                "crawl": self._crawl.run.name,
                "url": self._url,
                "attempt": self._lease.message.attempts + 1,
            }
            log.log(level, "%s", what, extra=about)
