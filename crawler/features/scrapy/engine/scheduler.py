"""The scheduler that Scrapy's engine gets. It gives each request an id, and passes it on to be queued."""

import os
import re
import time
from collections import Counter
from hashlib import sha1
from typing import Any, Self

import scrapy
from scrapy.core.scheduler import BaseScheduler
from scrapy.dupefilters import RFPDupeFilter
from scrapy.utils.misc import build_from_crawler, load_object

from crawler.errors import PageError
from crawler.features.scrapy.engine.crawl_state import CrawlState
from crawler.features.scrapy.engine.values import NotSerializable
from crawler.features.scrapy.engine.visit import Scheduled, Visit, open_visit
from crawler.features.scrapy.settings import SPREAD, wants_browser
from crawler.frontier.discovery import Discovery
from crawler.model.queued_request import QueuedRequest, Role
from crawler.model.request import Request, hash64
from crawler.reasons import Reason

# In seconds, or in thousandths or millionths of one. A number this close to the clock is taken for the time.
_UNIX_TIME = re.compile(rb"(?<!\d)(\d{10})(?:\d{3}|\d{6}|\.\d+)?(?!\d)")
_NOW_SECONDS = 60


class Scheduler(BaseScheduler):
    """An id is the same each time that the spider runs, so that a replay finds the request's response."""

    def __init__(self, crawl: CrawlState) -> None:
        self._crawl, self._crawler = crawl, crawl.crawler
        settings = self._crawler.settings
        kind = load_object(settings["DUPEFILTER_CLASS"])
        self.has_usual_filter = kind is RFPDupeFilter
        # The frontier's seen set lasts, so the usual filter keeps nothing in JOBDIR.
        self.df = self._empty_filter() if self.has_usual_filter else build_from_crawler(kind, self._crawler)
        queue = str(settings["SCHEDULER_DISK_QUEUE" if settings["JOBDIR"] else "SCHEDULER_MEMORY_QUEUE"])
        self._is_depth_first = "Fifo" not in queue
        self._options = Discovery(crawl.options)
        # See `Visit.repeats`. These count what was made outside any visit, and the downloads.
        self._repeats: Counter[bytes] = Counter()
        self._download_repeats: Counter[bytes] = Counter()
        # The URLs of the plain requests that the filter has seen; see shortcuts.py.
        self.seen_urls: set[str] = set()
        # The request that last got past the handlers of `request_scheduled`.
        self.last_offered: scrapy.Request | None = None
        # The ids of all that it has scheduled, but only if there is a replay.
        self.scheduled_ids: set[int] = set()

    @classmethod
    def from_crawler(cls, crawler: Any) -> Self:
        scheduler = crawler.crawlery_crawl.scheduler = cls(crawler.crawlery_crawl)
        return scheduler

    def _empty_filter(self) -> RFPDupeFilter:
        debug = self._crawler.settings.getbool("DUPEFILTER_DEBUG")
        return RFPDupeFilter(debug=debug, fingerprinter=self._crawler.request_fingerprinter)

    def forget_seen(self) -> None:
        """Leave it to the frontier to find duplicates, after it may have missed some requests."""
        if self.has_usual_filter:
            self.df, self.seen_urls = self._empty_filter(), set()

    def open(self, spider: scrapy.Spider) -> Any:
        return self.df.open()

    def close(self, reason: str) -> Any:
        return self.df.close(reason)

    def has_pending_requests(self) -> bool:
        return self._crawl.has_work()

    def next_request(self) -> None:
        """A request comes back as a task, and not through here."""

    def __len__(self) -> int:
        stats = self._crawler.stats
        return max(
            0, int(stats.get_value("scheduler/enqueued", 0) - stats.get_value("scheduler/dequeued", 0))
        )

    def enqueue_request(self, request: scrapy.Request) -> bool:
        self.last_offered, visit = request, open_visit()
        if not request.dont_filter and self._is_duplicate(request):
            self.df.log(request, self._crawl.spider)
            return False
        if visit and request is visit.replacement and _is_retry(request, visit):
            visit.next_try = request
        elif not (scheduled := self._scheduled(request, visit)):
            return False
        elif visit and self._is_depth_first and not scheduled.goes_first:
            # Even at the back of the queue, the requests of one page go last first.
            visit.children.insert(0, scheduled)
        elif visit:
            visit.children.append(scheduled)
        else:
            self._crawl.driver.schedule(scheduled)
        self.count("enqueued")
        return True

    def count(self, event: str) -> None:
        self._crawler.stats.inc_value(f"scheduler/{event}/memory")
        self._crawler.stats.inc_value(f"scheduler/{event}")

    def _is_duplicate(self, request: scrapy.Request) -> bool:
        if is_plain(request):
            self.seen_urls.add(request.url)
        return bool(self.df.request_seen(request))

    def _scheduled(self, request: scrapy.Request, parent: Visit | None) -> Scheduled | None:
        try:
            ours = self.stored_form(request)
        except NotSerializable as error:
            advice = f"pass plain values and methods of the spider, or do without {SPREAD}"
            self._crawl.fail_visit(PageError(Reason.UNSUPPORTED, f"{error}; {advice}"), request.url)
            return None
        role: Role = "seed" if self._is_seed(parent) else "page"
        queued = self._queued(ours, request, self._id_of(request, parent), parent, role)
        if reason := self._options.queued_refusal(queued):
            if parent:
                parent.refused.append((queued.url, reason))
            return None
        if self._crawl.is_replaying:
            self.scheduled_ids.add(queued.id)
        if parent and not self._crawl.resumes:
            parent.requests[queued.id] = queued.url, self._whole_if_possible(request).extras()
        # Scrapy hands this many requests to its downloader at once, where no later one can overtake them.
        has_backlog = len(self) >= self._crawler.settings.getint("CONCURRENT_REQUESTS") - 1
        goes_first = self._is_depth_first and has_backlog and not request.meta.get("is_start_request")
        return Scheduled(queued, request, goes_first)

    def stored_form(self, request: scrapy.Request) -> Request:
        """Raises NotSerializable only if the spider is spread. JOBDIR keeps such a request in memory."""
        if self._crawler.settings.getbool(SPREAD):
            return self._crawl.requests.whole(request)
        return (
            self._whole_if_possible(request) if self._crawl.resumes else self._crawl.requests.outline(request)
        )

    def _whole_if_possible(self, request: scrapy.Request) -> Request:
        try:
            return self._crawl.requests.whole(request)
        except NotSerializable:
            return self._crawl.requests.outline(request)

    def _is_seed(self, parent: Visit | None) -> bool:
        """A seed's host may be private, so no request that a page could have led to counts as one."""
        return not parent and (self._crawl.is_starting or not self._crawl.has_visited_page)

    def _id_of(self, request: scrapy.Request, parent: Visit | None) -> int:
        fingerprint = self._crawler.request_fingerprinter.fingerprint(request)
        timeless = None if self._crawl.resumes else _without_current_time(request)
        if self.has_usual_filter and not (request.dont_filter or timeless):
            return hash64(fingerprint.hex().encode())
        fingerprint = timeless or fingerprint
        if parent:
            return _nth_id(fingerprint, parent.repeats, f"{parent.queued.id} {len(parent.answers)}")
        is_repeated = request.meta.get("is_start_request") or not self._crawler.engine.running
        return (
            _nth_id(fingerprint, self._repeats, "")
            if is_repeated or not self._crawl.resumes
            else _random_id()
        )

    def download_for(self, request: scrapy.Request) -> QueuedRequest:
        """What stands in the records for a request of `engine.download`."""
        fingerprint, parent = self._crawler.request_fingerprinter.fingerprint(request), open_visit()
        id = _random_id() if self._crawl.resumes else _nth_id(fingerprint, self._download_repeats, "download")
        role: Role = "seed" if self._is_seed(parent) else "file"
        return self._queued(self._crawl.requests.outline(request), request, id, parent, role)

    def _queued(
        self, ours: Request, request: scrapy.Request, id: int, parent: Visit | None, role: Role
    ) -> QueuedRequest:
        crawl, source = self._crawl, parent.queued if parent else None
        is_rendered = role != "file" and (
            crawl.options.renders or wants_browser(request, crawl.given_settings)
        )
        depth = request.meta.get("depth")
        return QueuedRequest(
            ours.url,
            ours.extras(),
            "render" if is_rendered else "fetch",
            depth if isinstance(depth, int) and depth > 0 else 0,
            referrer=source.url if source else None,
            parent=source.id if source else None,
            role=role,
            hop_id=id,
        )


def is_plain(request: scrapy.Request) -> bool:
    """Whether the usual fingerprint depends on its URL alone."""
    return (
        request.method == "GET"
        and not request.body
        and not (request._meta and request._meta.get("verbatim_url"))
    )


def _without_current_time(request: scrapy.Request) -> bytes | None:
    """A request that holds the time, as to get past a cache, must have the same id in a replay."""
    now = time.time()

    def unless_now(number: re.Match[bytes]) -> bytes:
        return b"" if abs(int(number[1]) - now) < _NOW_SECONDS else number[0]

    whole = b" ".join((request.method.encode(), request.url.encode(), request.body))
    timeless = _UNIX_TIME.sub(unless_now, whole)
    return None if timeless == whole else sha1(timeless, usedforsecurity=False).digest()


def _is_retry(request: scrapy.Request, visit: Visit) -> bool:
    return (
        visit.kind == "page"
        and request.dont_filter
        and request.meta.get("retry_times", 0) > visit.retry_times
    )


def _nth_id(fingerprint: bytes, repeats: Counter[bytes], place: str) -> int:
    repeats[fingerprint] += 1
    return hash64(f"{fingerprint.hex()} {place} {repeats[fingerprint]}".encode())


def _random_id() -> int:
    return hash64(os.urandom(16))
