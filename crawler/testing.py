"""Test a spider on pages that you supply, with no network and no Redis."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from urllib3 import HTTPHeaderDict

from crawler.engine import endings
from crawler.engine.endings import Ending
from crawler.errors import PageError, UsageError
from crawler.frontier.entries import QueuedRequest
from crawler.frontier.memory import Walk
from crawler.http.media import media_type
from crawler.model import urls
from crawler.model.messages import Response
from crawler.model.request import Request
from crawler.options import DEFAULTS, Options, checked
from crawler.parsing.page import Page
from crawler.reasons import Reason
from crawler.spiders.loading import load_spider
from crawler.spiders.python import PythonSpider
from crawler.spiders.spider import Spider, SpiderOutput, SpiderSource

__all__ = ["Reply", "Result", "Visit", "page", "run", "walk"]

# Text is served as HTML, a dict or a list as JSON, and bytes as whatever they look like.
Body = str | bytes | dict[str, Any] | list[Any]
Fetcher = Callable[[Request], Response | None]


@dataclass(frozen=True)
class Reply:
    """A page that needs a status or headers."""

    body: Body = ""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    # As they would be exported.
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
    chosen = Options(**loaded.options | checked(options, "run()"))
    seeds = list(loaded.start(dict(arguments or {})))
    if not loaded.has_start:
        seeds = [Request(url) for url in list(pages)[:1]]
    supplied = {urls.canonical(urls.parse_url(url)): reply for url, reply in pages.items()}

    def fetch(request: Request) -> Response | None:
        reply = supplied.get(urls.canonical(request.url))
        return None if reply is None else _response(request.url, reply(request) if callable(reply) else reply)

    result = Result()
    for visit in walk(loaded, seeds, fetch, chosen):
        result.requests.append(visit.request)
        result.items.extend(map(json.loads, visit.output.items))
        result.files.update(visit.output.files)
        if visit.error and visit.error.reason == Reason.PARSER_ERROR:
            raise visit.error
        if visit.error:
            result.failed[visit.request.url] = visit.error
        elif visit.response is None:
            result.missing.append(visit.request.url)
    return result


def walk(
    spider: Spider, seeds: Iterable[Request], fetch: Fetcher, options: Options = DEFAULTS
) -> Iterator[Visit]:
    """Run a spider over whatever `fetch` answers, one request at a time.

    Scope, dedup, priorities, redirects, retries, max_pages and max_depth work as in a crawl. robots.txt,
    cookies and politeness are left to `fetch`.
    """
    frontier, pages = Walk(seeds, options), 0
    while pages != options.max_pages and (entry := frontier.pop()):
        visit, ending = _visit(spider, entry, fetch, options)
        yield visit
        frontier.settle(entry, ending)
        pages += ending.outcome != "skipped" and ending.reason not in endings.FREE_OF_BUDGET


def _visit(spider: Spider, entry: QueuedRequest, fetch: Fetcher, options: Options) -> tuple[Visit, Ending]:
    retries = options.retries
    while True:
        response = None
        try:
            response = fetch(entry.request)
            ending = _read(spider, entry, response, options) if response else Ending("skipped")
            return Visit(entry.request, response, ending.output), ending
        except PageError as error:
            retries -= 1
            if not error.retryable or retries < 0:
                visit = _failed(spider, Visit(entry.request, response, SpiderOutput(), error), options)
                return visit, Ending("failed", error.reason, output=visit.output)


def _read(spider: Spider, entry: QueuedRequest, response: Response, options: Options) -> Ending:
    is_wanted = endings.wants_body(entry, entry.request, spider, response.media_type)
    response, set_cookie = replace(response, downloaded=is_wanted), "Set-Cookie" in response.headers
    return endings.read_response(
        entry, response, spider, options, set_cookie=set_cookie, fetched_at=time.time()
    )


def _failed(spider: Spider, visit: Visit, options: Options) -> Visit:
    assert visit.error is not None
    try:
        output = spider.on_error(visit.request, visit.error, options)
    except PageError as error:
        return Visit(visit.request, visit.response, SpiderOutput(), error)
    return Visit(visit.request, visit.response, output, visit.error)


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
    return Response(url, reply.status, headers, body, media_type(headers.get("Content-Type"), body))
