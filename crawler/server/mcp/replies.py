"""The text of each tool's reply. Each is bounded, and gives a cursor if there is more."""

import json
import re
import time
from collections.abc import Iterable
from typing import Any

from crawler.server.mcp.bounds import MAX_LENGTH, bounded, shortened, with_cursor
from crawler.service.callers import firecrawl, starting, steering
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import CrawlRequest
from crawler.service.callers.firecrawl import Job, MapRequest
from crawler.service.callers.keys import Caller
from crawler.service.change_wording import fields_text, key_text
from crawler.service.paging import crawl_list, cursors, items
from crawler.service.paging.listings import Paging
from crawler.service.queries.changes import Change
from crawler.service.scraping.polite_loader import FetchLimits
from crawler.wording import format_counts, one_line, truncate

_SECONDS = 25
# The later parts of a page or a map come from the copies that its first call has left in the cache.
_FIRST, _LATER = FetchLimits(_SECONDS, stores=True), FetchLimits(_SECONDS, max_age=3600, stores=True)
_MAPPED_URLS, _PASSAGES = 5000, 8


def _offset(cursor: str) -> int:
    return int(cursors.decode(cursor, int)[0]) if cursor else 0


def read_page(backend: Backend, caller: Caller, url: str, cursor: str) -> str:
    start = _offset(cursor)
    document = firecrawl.scrape(backend, caller, url, Job(), {}, _LATER if cursor else _FIRST)
    text, facts = document["markdown"], document["metadata"]
    end = len(text)
    if end - start > MAX_LENGTH:
        end = text.rfind("\n", start + MAX_LENGTH // 2, start + MAX_LENGTH) + 1 or start + MAX_LENGTH
    head = [facts.get("title"), f"{facts['url']} (status {facts['statusCode']})", document.get("warning")]
    lines = [truncate(line, 300) for line in head if line]
    return with_cursor([*lines, "", text[start:end]], cursors.encode(end) if end < len(text) else None)


def map_site(backend: Backend, caller: Caller, url: str, search: str, cursor: str) -> str:
    start = _offset(cursor)
    request = MapRequest(url, _MAPPED_URLS, search[:1000] or None)
    found = firecrawl.map_urls(backend, caller, request, {}, _LATER if cursor else _FIRST)
    lines = bounded(f"{url} {title or ''}".rstrip() for url, title in list(found.titles.items())[start:])
    end = start + len(lines)
    head = f"URLs found: {len(found.titles):,}. {truncate(found.warning or '', 500)}".rstrip()
    return with_cursor([head, *lines], cursors.encode(end) if end < len(found.titles) else None)


def start_crawl(
    backend: Backend, caller: Caller, url: str, max_pages: int, url_contains: str, extract: str, name: str
) -> str:
    options: dict[str, object] = {"content": "markdown"} if extract == "pages" else {"extract": extract}
    options |= {"max_pages": (budget := min(max_pages, caller.max_pages or max_pages)), "sitemaps": True}
    if url_contains:
        # A link to "/docs" usually redirects to "/docs/".
        options["include"] = re.escape(url_contains.removesuffix("/")) + (
            "(/|$)" if url_contains[-1] == "/" else ""
        )
    request = CrawlRequest([url], options=options)
    started, was_defined = starting.start_new_or_again(backend, caller, name or None, request)
    how = "with the settings that it had" if was_defined else f"for up to {budget:,} pages"
    return f'Run {started.run} of the crawl "{started.name}" has started, {how}.'


def crawl_status(backend: Backend, _: Caller, name: str, wait_seconds: float, cursor: str) -> str:
    if not name:
        found, next_cursor = crawl_list.statuses(backend.cluster, backend.store, cursor or None, 50)
        return with_cursor([*map(_headline, found)] or ["There are no crawls."], next_cursor)
    deadline = time.monotonic() + min(wait_seconds, _SECONDS)
    while crawl_list.is_running(backend.cluster, name) and time.monotonic() < deadline:
        time.sleep(0.25)
    return _described(crawl_list.status_of(backend.cluster, backend.store, name))


def _headline(status: dict[str, Any]) -> str:
    if "run" not in status:
        return f"{status['name']}: {status['state']}"
    counts = {name: status[name] for name in ("items", "done", "failed", "queued")}
    return f"{status['name']}: run {status['run']} is {status['state']}, with {format_counts(counts)}"


def _described(status: dict[str, Any]) -> str:
    lines = [_headline(status), *status.get("waiting_for", ()), status.get("stop_reason")]
    if status.get("budget_spent") and status["queued"]:
        lines.append("It has reached max_pages, so the queued pages are not fetched.")
    for outcome in ("failed", "skipped"):
        if reasons := status.get("reasons", {}).get(outcome):
            lines.append(f"{outcome.capitalize()}: {format_counts(reasons)}")
    if (health := status.get("health")) and not health["healthy"]:
        lines += ["The run looks broken:", *(warning["message"] for warning in health["warnings"])]
    if status.get("published_run") not in (None, status.get("run")):
        lines.append(f"The other tools read run {status['published_run']}, which is the published one.")
    return "\n".join(bounded(filter(None, lines)))


def search_crawl(backend: Backend, _: Caller, name: str, query: str, cursor: str) -> str:
    found = backend.searcher.search(name, query[:1000], run=None, cursor=cursor or None, limit=_PASSAGES)
    lines = [f"--- {truncate(one.url, 500)} {one.title or ''}\n{one.text}" for one in found.passages]
    head = (
        [] if found.is_complete else ["Not all pages have been crawled and indexed yet; search again later."]
    )
    return with_cursor([*head, *(lines or ["Nothing matches."])], found.next)


def read_items(backend: Backend, _: Caller, name: str, fields: list[str] | None, cursor: str) -> str:
    page = items.read_items(
        backend.cluster, name, run=None, cursor=cursor or None, limit=200, max_bytes=4_000_000
    )
    lines = bounded(_item_lines((text for text, _ in page.items), fields))
    next_cursor = page.items[len(lines) - 1][1] if len(lines) < len(page.items) else page.next
    head = f"Items of run {page.run}{', which is going on' if page.is_running else ''}:"
    return with_cursor([head, *(lines or ["(none)"])], next_cursor)


def _item_lines(texts: Iterable[str], fields: list[str] | None) -> Iterable[str]:
    for item in map(json.loads, texts):
        yield shortened({name: item.get(name) for name in fields} if fields else item)


def list_changes(backend: Backend, _: Caller, name: str, cursor: str) -> str:
    count = 40
    page = backend.listings.changes(name, Paging(cursor or None, count))
    facts, changes = page.facts, [Change(**json.loads(entry)) for entry in page.entries]
    lines = [
        truncate(
            one_line(f"{one.change} {one.url} {key_text(one, facts['keys'])} {fields_text(one)}"),
            MAX_LENGTH // count,
        )
        for one in changes
    ]
    totals = format_counts(facts["totals"]) or "no changes"
    head = f"From run {facts['from_run']} to run {facts['to_run']}: {totals}"
    return with_cursor([head, *lines], page.next)


def stop_crawl(backend: Backend, caller: Caller, name: str) -> str:
    return _headline(steering.stop(backend, caller, name).to_dict())
