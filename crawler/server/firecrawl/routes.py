"""The routes of Firecrawl's protocol, with the replies that its clients read."""

import json
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import StreamingResponse

from crawler.errors import UsageError
from crawler.model.urls import without_secrets
from crawler.options import MB
from crawler.server.calls import TheBackend, TheCaller, fetching
from crawler.server.firecrawl import bodies
from crawler.service.callers import firecrawl
from crawler.service.callers.firecrawl import JobRequest, JobStatus, iso_time
from crawler.service.scraping.polite_loader import FetchLimits

router = APIRouter(tags=["Firecrawl"])

Reply = dict[str, Any]
IdempotencyKey = Annotated[str | None, Header(alias="x-idempotency-key", max_length=255)]
Count = Annotated[int | None, Query(ge=0, le=2**62)]
# If a later page fails, the SDKs return what they have as if it were all. So a job seldom needs a second.
_PAGE_BYTES, _CHUNK_BYTES = 200 * MB, MB


@router.post("/scrape")
async def scrape(backend: TheBackend, caller: TheCaller, body: bodies.Scrape) -> Reply:
    call = partial(firecrawl.scrape, backend, caller, body.url, body.job(), body.options(), body.limits())
    return {"success": True, "data": await fetching(call)}


@router.post("/map")
async def map_site(backend: TheBackend, caller: TheCaller, body: bodies.Map) -> Reply:
    limits = FetchLimits(body.timeout / 1000)
    found = await fetching(
        partial(firecrawl.map_urls, backend, caller, body.request(), body.options(), limits)
    )
    links = [{"url": url} | ({"title": title} if title else {}) for url, title in found.titles.items()]
    return {"success": True, "links": links} | ({"warning": found.warning} if found.warning else {})


@router.post("/crawl")
def start_crawl(
    request: Request, backend: TheBackend, caller: TheCaller, body: bodies.Crawl, key: IdempotencyKey = None
) -> Reply:
    job, options, stores = body.job(), body.job_options(backend.options), body.scrape_options.store_in_cache
    wanted = JobRequest([body.url], job, options, stores, body.wanted_webhook(), body.model_dump_json(), key)
    return _started(request, firecrawl.start_job(backend, caller, wanted))


@router.post("/batch/scrape")
def start_batch(
    request: Request, backend: TheBackend, caller: TheCaller, body: bodies.Batch, key: IdempotencyKey = None
) -> Reply:
    urls, refused = firecrawl.usable_urls(backend, body.urls)
    if refused and not (urls and body.ignore_invalid_urls):
        raise UsageError(next(iter(refused.values())))
    job, options = body.job(), body.job_options(backend.options)
    wanted = JobRequest(
        urls, job, options, body.store_in_cache, body.wanted_webhook(), body.model_dump_json(), key
    )
    invalid = [without_secrets(url) if "@" in url else url for url in refused]
    return _started(request, firecrawl.start_job(backend, caller, wanted)) | {"invalidURLs": invalid}


def _started(request: Request, id: str) -> Reply:
    return {"success": True, "id": id, "url": f"{request.url.replace(query='')}/{id}"}


@router.get("/crawl/active")
def active_crawls(backend: TheBackend, caller: TheCaller) -> Reply:
    found = firecrawl.active_crawls(backend, caller)
    return {
        "success": True,
        "crawls": [{"id": id, "teamId": caller.id, "url": url} for id, url in found.items()],
    }


@router.get("/crawl/{id}", response_model=Reply)
@router.get("/batch/scrape/{id}", response_model=Reply, name="batch_status")
def crawl_status(
    request: Request,
    backend: TheBackend,
    id: str,
    skip: Count = None,
    limit: Count = None,
    after: Count = None,
) -> Response:
    job = firecrawl.job_status(backend, id)
    chunks = _status_chunks(job, request, skip or 0, limit, after)
    # An error in reading the first documents can still be given as a status.
    return StreamingResponse(chain([next(chunks)], chunks), media_type="application/json")


def _status_chunks(
    job: JobStatus, request: Request, skip: int, limit: int | None, after: int | None
) -> Iterator[bytes]:
    head: Reply = {"success": True, "status": job.status, "completed": job.completed, "total": job.total}
    head |= {"creditsUsed": job.completed, "expiresAt": iso_time(job.expires_at)}
    head |= {name: text for name, text in (("error", job.error), ("warning", job.warning)) if text}
    chunk = bytearray(json.dumps(head).removesuffix("}").encode() + b', "data": [')
    # A client that polls gets what the job had when it asked, and does not keep up with the crawl.
    documents = islice(firecrawl.documents(job, skip, after), max(0, job.completed - skip))
    count = size = last_id = 0
    for text, id in documents:
        if count and (count == limit or size > _PAGE_BYTES):
            next_url = request.url.include_query_params(skip=skip + count, after=last_id)
            yield bytes(chunk) + f'], "next": {json.dumps(str(next_url))}}}'.encode()
            return
        chunk += (b"," if count else b"") + text.encode()
        count, size, last_id = count + 1, size + len(text), id
        if len(chunk) > _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk) + b"]}"


@router.delete("/crawl/{id}")
@router.delete("/batch/scrape/{id}", name="cancel_batch")
def cancel_crawl(backend: TheBackend, caller: TheCaller, id: str) -> Reply:
    firecrawl.cancel_job(backend, caller, id)
    return {"success": True, "status": "cancelled"}


@router.get("/crawl/{id}/errors")
@router.get("/batch/scrape/{id}/errors", name="batch_errors")
def crawl_errors(backend: TheBackend, id: str) -> Reply:
    failures, blocked = firecrawl.job_errors(backend, id)
    errors = [
        {
            "id": str(record.id),
            "timestamp": iso_time(record.fetched_at),
            "url": record.url,
            "code": record.reason,
            "error": firecrawl.describe_failure(record),
        }
        for record in failures
    ]
    return {"success": True, "errors": errors, "robotsBlocked": blocked}
