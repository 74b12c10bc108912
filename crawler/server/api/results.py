"""Reading crawls. Every key may read all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from crawler.server.api.fields import MAX_PAGE_BYTES, Cursor, Limit, Run
from crawler.server.calls import TheBackend, json_object
from crawler.service.paging import crawl_list, downloads
from crawler.service.paging.items import read_items
from crawler.service.paging.listings import ListPage, Paging
from crawler.service.paging.search import Found
from crawler.service.queries import results
from crawler.service.queries.why import why as explain

router = APIRouter(tags=["Results"])

Entries = list[dict[str, Any]]
Fields = Annotated[list[str] | None, Query(max_length=200)]
_FILE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"application/octet-stream": {}}}},
}


@dataclass(frozen=True)
class Crawls:
    crawls: Entries
    next: str | None


@router.get("/crawls")
def crawls(backend: TheBackend, cursor: Cursor = None, limit: Limit = 100) -> Crawls:
    """The status of each crawl, by name."""
    return Crawls(*crawl_list.statuses(backend.cluster, backend.store, cursor, limit))


@router.get("/crawls/{name}")
def status(backend: TheBackend, name: str) -> dict[str, Any]:
    """What `crawlery status NAME --json` prints. Before its first run, the `state` is "defined"."""
    return crawl_list.status_of(backend.cluster, backend.store, name)


@router.get("/crawls/{name}/runs")
def runs(backend: TheBackend, name: str) -> list[results.RunFigures]:
    return results.runs(backend.cluster, name)


@router.get("/crawls/{name}/health")
def health(backend: TheBackend, name: str, run: Run = None) -> dict[str, Any]:
    """The verdict on a run that has finished, by default the latest, with its warnings."""
    verdict = results.health(backend.cluster, name, run=run)
    return {"run": verdict.run, "summary": verdict.comparison()} | verdict.exported()


@dataclass(frozen=True)
class Items:
    run: int
    running: bool
    next: str | None
    items: Entries


@router.get("/crawls/{name}/items", response_model=Items)
def items(
    backend: TheBackend, name: str, run: Run = None, cursor: Cursor = None, limit: Limit = 100
) -> Response:
    """By default, those of the published run. `next` is null once the run has ended and has no more."""
    page = read_items(backend.cluster, name, run=run, cursor=cursor, limit=limit, max_bytes=MAX_PAGE_BYTES)
    facts = {"run": page.run, "running": page.is_running, "next": page.next}
    return Response(json_object(facts, items=[text for text, _ in page.items]), media_type="application/json")


@dataclass(frozen=True)
class Failures:
    run: int
    next: str | None
    failures: Entries


@router.get("/crawls/{name}/failures", response_model=Failures)
def failures(
    backend: TheBackend,
    name: str,
    run: Run = None,
    reason: str | None = None,
    host: str | None = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """By default, those of the latest run."""
    page = backend.listings.failures(name, Paging(cursor, limit), run=run, reason=reason, host=host)
    return _response(page, "failures")


@dataclass(frozen=True)
class Changes:
    from_run: int
    to_run: int
    keys: list[str]
    totals: dict[str, int]
    unchecked: int
    next: str | None
    changes: Entries


@router.get("/crawls/{name}/changes", response_model=Changes)
def changes(
    backend: TheBackend,
    name: str,
    from_run: Run = None,
    to_run: Run = None,
    key: Fields = None,
    ignore: Fields = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> Response:
    """By default, between the published run and the one that was published before it."""
    chosen = {"from_run": from_run, "to_run": to_run, "key": key, "ignore": ignore}
    return _response(backend.listings.changes(name, Paging(cursor, limit), **chosen), "changes")


def _response(page: ListPage, noun: str) -> Response:
    body = json_object(page.facts | {"next": page.next}, **{noun: page.entries})
    return Response(body, media_type="application/json")


@router.get("/crawls/{name}/why")
def why(backend: TheBackend, name: str, url: Annotated[str, Query(max_length=8000)]) -> Entries:
    """What became of a URL in the latest run, and which pages led to it."""
    return [explanation.to_dict() for explanation in explain(backend.cluster, name, url)]


@router.get("/crawls/{name}/search")
def search(
    backend: TheBackend,
    name: str,
    q: Annotated[str, Query(max_length=1000)],
    run: Run = None,
    cursor: Cursor = None,
    limit: Limit = 10,
) -> Found:
    """The passages of the items that best match some words."""
    return backend.searcher.search(name, q, run=run, cursor=cursor, limit=limit)


@router.get("/crawls/{name}/export", **_FILE)
def export(
    backend: TheBackend,
    name: str,
    format: Annotated[str, Query(json_schema_extra={"enum": list(downloads.EXPORT_FORMATS)})] = "jsonl",
    run: Run = None,
    pages: Annotated[bool, Query(description="The record of each request, in place of the items.")] = False,
) -> Response:
    """The published run as one file."""
    return file_response(*downloads.open_export(backend.cluster, name, format, run=run, pages=pages))


def file_response(file_name: str, file: IO[bytes]) -> Response:
    headers = as_download(file_name) | {"Content-Length": str(file.seek(0, 2))}
    return StreamingResponse(_chunks_of(file), headers=headers)


def _chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")


@router.get("/crawls/{name}/files/{file}", **_FILE)
def saved_file(backend: TheBackend, name: str, file: str, run: Run = None) -> Response:
    """A file or a screenshot, by the name that an item has for it."""
    return Response(downloads.saved_file(backend.cluster, name, file, run=run), headers=as_download(file))


def as_download(file_name: str) -> dict[str, str]:
    """A browser must never show what a site has sent as a page of this server."""
    disposition = f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"
    return {"Content-Type": "application/octet-stream", "Content-Disposition": disposition}
