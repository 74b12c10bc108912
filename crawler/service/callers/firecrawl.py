"""Scrapes, maps and jobs as Firecrawl's protocol has them. A job is a crawl that expires after a day."""

import json
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from crawler.errors import Conflict, CrawleryError, NotFound, PageError, UsageError
from crawler.export.webhook.posting import shown
from crawler.features.firecrawl.actions import Action
from crawler.features.firecrawl.documents import Document, Format, Wanted, is_office_or_pdf
from crawler.features.firecrawl.scope import Scope, folder_of
from crawler.features.firecrawl.stored_spider import KIND, Job, as_requested, load, spider_for
from crawler.frontier.redis import runs
from crawler.frontier.redis.status import Status
from crawler.http.addresses import is_address
from crawler.model.delivery import Destination, Kind
from crawler.model.record import Record
from crawler.model.request import Request, merge_headers
from crawler.model.urls import host_of, parse_url
from crawler.options import MB
from crawler.reasons import Reason
from crawler.service.callers import starting, steering
from crawler.service.callers.allowed_options import checked_options
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import stored_definition
from crawler.service.callers.given_outputs import guarded, refuse_variables
from crawler.service.callers.keys import Caller
from crawler.service.callers.seed_urls import MAX_URLS, checked_seed, refuse_private
from crawler.service.callers.single_pages import loader_for
from crawler.service.callers.starting import Idempotency, NewDefinition
from crawler.service.definition import Checks
from crawler.service.destinations import webhook_secret
from crawler.service.paging.items import may_get_more, next_items
from crawler.service.saved_definition import Seeding
from crawler.service.scraping.polite_loader import FetchLimits, PoliteLoader
from crawler.service.scraping.site_map import MapRequest, SiteMap, map_site
from crawler.service.single_page import PageFailed
from crawler.service.stored import find_stored
from crawler.spiders.confinement import confined
from crawler.spiders.spider import SpiderOutput
from crawler.store import queries
from crawler.store.callers import crawls
from crawler.store.item_pages import Position, position_after
from crawler.store.open_run import OpenRun
from crawler.wording import pluralize

__all__ = ["Action", "Format", "Job", "MapRequest", "Scope", "Wanted"]

KEPT_SECONDS, DEFAULT_LIMIT = 86_400, 10_000
_PREFIX = "firecrawl-"
# The server's own process reads no larger page, since that would hold up its other calls.
_LARGE_BODY_BYTES = 2 * MB
# A client that repeats a request without a key does so within this time.
_REPEAT_SECONDS = 300
_MAX_LISTED_ERRORS = 10_000


def scrape(
    backend: Backend, caller: Caller, url: str, job: Job, options: Mapping[str, object], limits: FetchLimits
) -> Document:
    spider, checked = spider_for(job), checked_options(backend, caller, options, "the request")
    loader = loader_for(backend, caller, [url], spider, checked, limits)
    output = _read(loader, spider.request_for(url))
    while output.requests:
        output = _read(loader, output.requests[0])
    document: Document = json.loads(output.items[0])
    document["metadata"]["cacheState"] = "hit" if loader.cached_at else "miss"
    if loader.cached_at:
        document["metadata"]["cachedAt"] = iso_time(loader.cached_at)
    return document


def _read(loader: PoliteLoader, request: Request) -> SpiderOutput:
    page = loader.fetch(request)
    try:
        if len(page.body) > _LARGE_BODY_BYTES or is_office_or_pdf(page.media_type, page.url):
            return confined(
                partial(loader.spider.parse, request, page.unread_copy()), max(loader.seconds_left, 1)
            )
        return loader.spider.parse(request, page)
    except PageError as error:
        raise PageFailed(f"{page.url}: {error}", error) from None


def map_urls(
    backend: Backend, caller: Caller, request: MapRequest, options: Mapping[str, object], limits: FetchLimits
) -> SiteMap:
    checked = checked_options(backend, caller, options, "the request")
    return map_site(loader_for(backend, caller, [request.url], None, checked, limits), request, folder_of)


def iso_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    metadata: Mapping[str, Any]
    events: Sequence[str]


@dataclass(frozen=True)
class JobRequest:
    # A crawl has one URL, and a scope in its job.
    urls: Sequence[str] = field(repr=False)
    job: Job
    options: Mapping[str, object] = field(repr=False)
    stores_in_cache: bool
    webhook: Webhook | None
    # The JSON that the caller has sent.
    body: str = field(repr=False)
    idempotency_key: str | None = None


def start_job(backend: Backend, caller: Caller, request: JobRequest) -> str:
    """Returns the job's id."""
    job, options = request.job, checked_options(backend, caller, request.options, "the request")
    if job.scope:
        seed = checked_seed(backend, request.urls[0])
        job = replace(job, source_url=as_requested(request.urls[0]), scope=replace(job.scope, seed=seed.url))
        seeding = Seeding([*request.urls], [], {})
        options.setdefault("max_pages", min(DEFAULT_LIMIT, caller.max_pages or DEFAULT_LIMIT))
        if job.scope and job.scope.has_subdomains and not is_address(host := host_of(seed.url)):
            options["allow_domain"] = (host.removeprefix("www."),)
    else:
        if caller.max_pages and len(set(request.urls)) > caller.max_pages:
            raise UsageError(f"with this key, a batch may have up to {pluralize(caller.max_pages, 'URL')}")
        seeding = Seeding([], [], {"urls": json.dumps(request.urls)})
    may_be_personalised = options.get("header") or job.actions or any("@" in url for url in request.urls)
    is_cached = request.stores_in_cache and not may_be_personalised

    def make(name: str) -> NewDefinition:
        saved = stored_definition(backend, caller, spider_for(job), seeding, options | {"archive": is_cached})
        webhooks = [_destination(backend, request.webhook, name, job)] if request.webhook else []
        # A job has no earlier run whose data it could replace, so nothing is gained by holding it back.
        saved = replace(saved, destinations=webhooks, checks=Checks(strict=False).to_json())
        cache = backend.scraper.cache.name if is_cached else None
        return NewDefinition(
            saved, {"expires_at": backend.store.database.now() + KEPT_SECONDS, "cache": cache}
        )

    # The SDKs send a request again if its connection breaks, even one that has no key.
    implicit = Idempotency(f"{time.time() // _REPEAT_SECONDS} {request.body}", request.body, is_implicit=True)
    idempotency = Idempotency(request.idempotency_key, request.body) if request.idempotency_key else implicit
    return starting.start(backend, caller, f"{_PREFIX}{uuid.uuid4()}", idempotency, make).name.removeprefix(
        _PREFIX
    )


def usable_urls(backend: Backend, urls: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Those that a batch can fetch, and why each of the others is refused."""
    if len(urls) > MAX_URLS:
        raise UsageError(f"a batch may have up to {MAX_URLS:,} URLs")
    usable, others = [], {}
    for url in urls:
        try:
            checked_seed(backend, url)
            usable.append(url)
        except CrawleryError as error:
            others[url] = str(error)
    return usable, others


def _destination(backend: Backend, webhook: Webhook, name: str, job: Job) -> Destination:
    refuse_variables(webhook.url)
    label = shown(webhook.url)
    refuse_private(backend, parse_url(webhook.url))
    settings = {
        "id": name.removeprefix(_PREFIX),
        "prefix": "crawl" if job.scope else "batch_scrape",
        "headers": merge_headers({}, webhook.headers),
        "metadata": webhook.metadata,
        "events": webhook.events,
    }
    secret = webhook_secret(backend.cluster.settings, None, ())
    return guarded(
        backend, Destination(Kind.FIRECRAWL, webhook.url, label, True, secret=secret, settings=settings)
    )


@dataclass(frozen=True)
class JobStatus:
    status: Literal["scraping", "completed", "failed", "cancelled"]
    # How many documents it has, and about how many it will have.
    completed: int
    total: int
    expires_at: float
    error: str | None
    warning: str | None
    run: OpenRun


def job_status(backend: Backend, id: str) -> JobStatus:
    run = _open_job(backend, id)
    status, count = run.status, queries.item_count(run.store, run.id)
    failed = status.failed if status else run.store.count_outcomes(run.id)["failed"]
    warning = f"{pluralize(failed, 'page')} failed; the job's /errors lists why." if failed else None
    described = partial(JobStatus, completed=count, expires_at=expiry_of(status), warning=warning, run=run)
    if status and may_get_more(status) and status.state != "stopped":
        left = status.active + (0 if status.budget_spent else status.queued)
        if status.fields.max_pages > 0:
            left = min(left, max(0, status.fields.max_pages - status.pages))
        return described("scraping", total=count + left, error=None)
    if status and status.state == "stopped" and not status.stop_reason:
        return described("cancelled", total=count, error=None)
    error = run.loss or (status and status.stop_reason) or None
    if not (status or any(one.ending for one in run.store.runs(run.name))):
        error = "Redis has lost the job's queue, so it cannot go on"
    if not (error or count):
        error = why_no_document(run)
    return described("failed" if error else "completed", total=count, error=error)


def why_no_document(run: OpenRun) -> str:
    errors, blocked = _errors_of(run, 1)
    if errors:
        return f"no page could be read; {errors[0].url}: {describe_failure(errors[0])}"
    return f"the site's robots.txt forbids {blocked[0]}" if blocked else "no page gave a document"


def describe_failure(record: Record) -> str:
    return ": ".join(filter(None, (record.reason, record.detail)))


def expiry_of(status: Status | None) -> float:
    has_ended = status and status.has_ended and status.fields.progressed_at
    return KEPT_SECONDS + (
        (status.fields.progressed_at - status.clock_offset) / 1000 if status and has_ended else time.time()
    )


def documents(job: JobStatus, skip: int, after: int | None) -> Iterator[tuple[str, int]]:
    """Each document as JSON with its id, in a stable order, from after an id or else after `skip` others."""
    position = position_after(job.run.store, job.run.id, skip) if after is None else Position(False, after)
    while items := [one for one in next_items(job.run, position, 200, 2 * MB) if not one.position.is_kept]:
        yield from ((one.data, one.position.after) for one in items)
        position = items[-1].position


def job_errors(backend: Backend, id: str) -> tuple[list[Record], list[str]]:
    """The requests that have failed, and the URLs that robots.txt forbids."""
    return _errors_of(_open_job(backend, id), _MAX_LISTED_ERRORS)


def _errors_of(run: OpenRun, limit: int) -> tuple[list[Record], list[str]]:
    blocked = queries.first_with_reason(run.store, run.id, Reason.ROBOTS, limit)
    return queries.first_failures(run.store, run.id, limit), [record.url for record in blocked]


def cancel_job(backend: Backend, caller: Caller, id: str) -> None:
    status = steering.stop(backend, caller, _open_job(backend, id).name)
    if status.state != "stopped":
        raise Conflict("the job has already ended, so it cannot be cancelled")


def active_crawls(backend: Backend, caller: Caller) -> dict[str, str]:
    """By id, the URL of each of this key's crawls that is going on."""
    redis, own = backend.cluster.redis, {row.crawl for row in crawls.owned(backend.store, caller.id)}
    unended = filter(None, (runs.load(redis, id) for id in runs.unended(redis)))
    return {
        run.name.removeprefix(_PREFIX): job.source_url
        for run in unended
        if run.name in own and run.state == "running" and run.config.spider.kind == KIND
        if (job := load(run.config.spider).job).scope
    }


def _open_job(backend: Backend, id: str) -> OpenRun:
    try:
        return find_stored(backend.cluster, _PREFIX + id)
    except NotFound:
        raise NotFound("there is no job with that id; a job is kept for a day after its end") from None
