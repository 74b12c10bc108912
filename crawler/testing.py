"""Test a spider on pages that you supply, with no network and no Redis."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any

from urllib3 import HTTPHeaderDict

from crawler.errors import PageError, UsageError
from crawler.options import DEFAULTS, Options, checked
from crawler.spider.loading import load_spider
from crawler.spider.page import Page
from crawler.spider.python import PythonSpider
from crawler.spider.request import Request
from crawler.spider.spider import Output, Spider, SpiderSource
from crawler.web import urls
from crawler.web.media import media_type
from crawler.web.messages import Response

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
    output: Output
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
        if visit.error and visit.error.reason == "parser_error":
            raise visit.error
        if visit.error:
            result.failed[visit.request.url] = visit.error
        elif visit.response is None:
            result.missing.append(visit.request.url)
    return result


@dataclass(frozen=True)
class _Waiting:
    request: Request
    seed: str
    depth: int = 0
    referrer: str | None = None
    redirects: int = 0


def walk(
    spider: Spider, seeds: Iterable[Request], fetch: Fetcher, options: Options = DEFAULTS
) -> Iterator[Visit]:
    """Run a spider over whatever `fetch` answers, one request at a time.

    Dedup, priorities, redirects, retries, max_pages and max_depth work as in a crawl. Scope, robots.txt,
    cookies and politeness are left to `fetch`.
    """
    queue: list[tuple[int, int, _Waiting]] = []
    seen: set[int] = set()
    queued = pages = 0

    def add(waiting: _Waiting, again: bool = False) -> None:
        nonlocal queued
        too_deep = options.max_depth is not None and waiting.depth > options.max_depth
        fingerprint = waiting.request.fingerprint()
        if not too_deep and (again or fingerprint not in seen):
            seen.add(fingerprint)
            queued += 1
            heappush(queue, (-waiting.request.priority, queued, waiting))

    for seed in seeds:
        add(_Waiting(seed, seed.url))
    while queue and pages != options.max_pages:
        here = heappop(queue)[2]
        visit = _visit(spider, here, fetch, options)
        yield visit
        response = visit.response
        if response and not visit.error and (target := _redirect(response, options)):
            hop = here.request.redirected(target, response.status)
            # After a login, a page that was seen before has something new to show.
            again = "Set-Cookie" in response.headers
            add(_Waiting(hop, here.seed, here.depth, here.referrer, here.redirects + 1), again)
        elif response or visit.error:
            pages += 1
        for request in (*visit.output.requests, *(Request.restore(url, {}) for url in visit.output.urls)):
            # As between workers, only what JSON can carry arrives.
            stored = Request.restore(request.url, json.loads(json.dumps(request.extras())))
            add(_Waiting(stored, here.seed, here.depth + 1, here.request.url))


def _visit(spider: Spider, here: _Waiting, fetch: Fetcher, options: Options) -> Visit:
    retries = options.retries
    while True:
        response = None
        try:
            response = fetch(here.request)
            return Visit(here.request, response, _parse(spider, here, response, options))
        except PageError as error:
            retries -= 1
            if not error.retryable or retries < 0:
                return _failed(spider, Visit(here.request, response, Output(), error), options)


def _parse(spider: Spider, here: _Waiting, response: Response | None, options: Options) -> Output:
    if response is None:
        return Output()
    status = response.status
    if _redirect(response, options):
        if here.redirects >= options.max_redirects:
            raise PageError(
                "too_many_redirects", f"more than {options.max_redirects} in a row", status=status
            )
        return Output()
    if status >= 300 and status not in options.parse_status:
        raise PageError(f"http_{status}", status=status, retryable=status in (408, 429) or status >= 500)
    if not spider.wants(here.request, response.media_type):
        return Output()
    fetched = Page(response, options, depth=here.depth, referrer=here.referrer, seed=here.seed)
    return spider.parse(here.request, fetched)


def _failed(spider: Spider, visit: Visit, options: Options) -> Visit:
    assert visit.error is not None
    try:
        output = spider.on_error(visit.request, visit.error, options)
    except PageError as error:
        return Visit(visit.request, visit.response, Output(), error)
    return Visit(visit.request, visit.response, output, visit.error)


def _redirect(response: Response, options: Options) -> str | None:
    if response.status not in (301, 302, 303, 307, 308) or response.status in options.parse_status:
        return None
    return urls.redirect_target(response)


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
