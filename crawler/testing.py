"""Test a spider on pages that you supply, with no network and no Redis."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from urllib3 import HTTPHeaderDict

from crawler.engine.page_hooks import RunParts, assemble
from crawler.engine.pipeline import process_all
from crawler.errors import PageError, UsageError
from crawler.frontier.memory import MemoryFrontier
from crawler.http.media import media_type
from crawler.model import urls
from crawler.model.download import HttpRequest, Rendering, Response, Skipped
from crawler.model.file_links import file_urls, last_records, with_file_names
from crawler.model.item import as_item
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.model.routes import route_in, split_route
from crawler.model.spellings import normalized
from crawler.options import DEFAULTS, Options, validate_options
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.hooks import NO_HOOKS
from crawler.spiders.items import one_for_each_key
from crawler.spiders.loading import load_spider
from crawler.spiders.python import PythonSpider
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource, unused_options

__all__ = ["Reply", "Result", "page", "run"]

# Text is served as HTML, a dict or a list as JSON, and bytes as whatever they look like.
Body = str | bytes | dict[str, Any] | list[Any]
Fetcher = Callable[[Request], Response | None]


@dataclass(frozen=True)
class Reply:
    """A page that needs a status or headers."""

    body: Body = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    # For a page that stands for a rendered one: the replies in `page.responses`, by URL.
    responses: "Mapping[str, Body | Reply] | None" = None


@dataclass(frozen=True)
class Result:
    # The items, as they would be exported.
    items: list[dict[str, Any]] = field(default_factory=list)
    # Every distinct request, in the order in which it was made.
    requests: list[Request] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    # Why pages failed, by URL.
    failed: dict[str, PageError] = field(default_factory=dict)
    # URLs that the spider asked for and the test did not supply.
    missing: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Visit:
    """What came of one request. `response` is None when `fetch` had no answer, or failed."""

    request: Request
    response: Response | None
    output: SpiderOutput
    error: PageError | None = None
    record: Record | None = None


def page(body: Body | Reply, url: str = "https://example.com/") -> Page:
    """A page to call one parser with."""
    return Page(_response(urls.parse_url(url), body))


def run(
    spider: str | PathLike[str] | ModuleType,
    pages: Mapping[str, Body | Reply | Callable[[Request], Body | Reply]],
    *,
    arguments: Mapping[str, str] | None = None,
    **options: object,
) -> Result:
    """Crawl `pages`, a dict by URL, from the spider's start or else from the first of them.

    An exception in the spider is raised as a PageError, so that it fails the test.
    """
    if isinstance(spider, ModuleType):
        loaded: Spider = PythonSpider(SpiderSource("python", spider.__name__), spider)
    else:
        loaded = load_spider(Path(spider))
    if loaded.source.dedicated_workers:
        raise UsageError(f"{spider} needs a worker of its own, so run() cannot run it; use crawler.crawl()")
    chosen = Options(**loaded.options | validate_options(options, "run()"))
    for warning in unused_options(loaded.source, chosen):
        logging.getLogger(__name__).warning("%s", warning)
    seeds = list(loaded.start(dict(arguments or {})))
    if not loaded.has_start:
        seeds = [Request(url) for url in list(pages)[:1]]
    supplied = {normalized(urls.parse_url(url) + route_in(url)): reply for url, reply in pages.items()}

    def fetch(request: Request) -> Response | None:
        url = normalized(request.url)
        reply = supplied.get(url, supplied.get(split_route(url)[0]))
        return None if reply is None else _response(request.url, reply(request) if callable(reply) else reply)

    result = Result()
    items: list[tuple[bool, str]] = []
    records: dict[int, Record] = {}
    for visit in walk(loaded, seeds, fetch, chosen):
        result.requests.append(visit.request)
        items += ((visit.error is not None, item) for item in visit.output.items)
        assert visit.record
        records[visit.record.id] = visit.record
        result.files.update(visit.output.files)
        if visit.error and visit.error.reason in (Reason.PARSER_ERROR, Reason.LOGIN_FAILED):
            raise visit.error
        if visit.error:
            result.failed[visit.request.url] = visit.error
        elif visit.response is None:
            result.missing.append(visit.request.url)
    stored = _as_stored(items)
    files = last_records(file_urls(stored), lambda ids: [records[id] for id in ids if id in records])
    result.items.extend(json.loads(with_file_names(item, files)) for item in stored)
    return result


def _as_stored(items: list[tuple[bool, str]]) -> list[str]:
    """Apply `item_key` as the result store does. Each item comes after whether on_error gave it."""
    real_keys = {as_item(item).key for from_failure, item in items if not from_failure} - {None}
    return one_for_each_key(
        item for from_failure, item in items if not (from_failure and as_item(item).key in real_keys)
    )


def walk(
    spider: Spider, seeds: Iterable[Request], fetch: Fetcher, options: Options = DEFAULTS
) -> Iterator[Visit]:
    """Run a spider over whatever `fetch` answers, one request at a time, through a crawl's own pipeline.

    robots.txt and politeness are left to `fetch`. So are cookies, unless the spider has hooks.
    """
    memory, downloader = MemoryFrontier(seeds, options), _FunctionDownloader(fetch, spider.hooks != NO_HOOKS)
    features = assemble(RunParts(spider, options, memory.in_scope))
    for outcome in process_all(memory.tasks(), memory, downloader, spider, options, features):
        error = outcome.on_error_failure or (outcome.error if outcome.record.outcome == "failed" else None)
        yield Visit(outcome.queued.request, outcome.download.response, outcome.output, error, outcome.record)


@dataclass(frozen=True)
class _FunctionDownloader:
    answer: Fetcher
    # Whether `answer` gets the request as it would be sent, and not as the parser made it.
    shows_all_headers: bool

    def fetch(self, request: HttpRequest) -> Response:
        assert request.source
        shown = request.source
        if self.shows_all_headers:
            shown = shown.replace(method=request.method, body=request.body).with_headers(request.headers)
        if (response := self.answer(shown)) is None:
            raise Skipped(Reason.NOT_ARCHIVED, "the test did not supply this page")
        is_unwanted = (
            200 <= response.status < 300 and request.wants and not request.wants(response.media_type)
        )
        return replace(response, downloaded=not is_unwanted)


def _response(url: str, reply: Body | Reply) -> Response:
    reply = reply if isinstance(reply, Reply) else Reply(reply)
    headers = HTTPHeaderDict(reply.headers)
    if isinstance(reply.body, bytes):
        body = reply.body
    elif isinstance(reply.body, str):
        body = reply.body.encode()
        content_type = headers.get("Content-Type", "text/html").partition(";")[0]
        headers["Content-Type"] = f"{content_type}; charset=utf-8"
    elif isinstance(reply.body, dict | list):
        body = json.dumps(reply.body).encode()
        headers.setdefault("Content-Type", "application/json")
    else:
        raise UsageError(
            f"the page {url} is a {type(reply.body).__name__}; give text, bytes, a dict or a Reply"
        )
    response = Response(url, reply.status, headers, body, media_type(headers.get("Content-Type"), body))
    if reply.responses is None:
        return response
    replies = [_response(urls.resolve(href, url) or href, one) for href, one in reply.responses.items()]
    return replace(response, rendering=Rendering(replies))
