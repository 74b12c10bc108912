"""One item, with its page and what it was in the crawl's other runs."""

import json
from dataclasses import dataclass
from typing import Any

from crawler.errors import NotFound
from crawler.model.record import Record
from crawler.service.console.crawl_view import CrawlView, RunView
from crawler.service.console.values import read_item
from crawler.store import queries
from crawler.store.browsing import items
from crawler.store.browsing.items import FoundItem
from crawler.store.browsing.requests import capture_of
from crawler.store.changes import crawl_fields, differing_fields
from crawler.store.item_identity import identifying_fields
from crawler.store.item_pages import Position

__all__ = ["ItemDetails", "Position", "item_details"]

_RUNS_AROUND = 10


@dataclass(frozen=True)
class ItemInRun:
    run: RunView
    # None if that run does not have it.
    item: FoundItem | None
    values: dict[str, Any]
    # The item in the last good run that had it, and the fields in which it has changed since.
    earlier_values: dict[str, Any] | None
    changed_fields: list[str]


@dataclass(frozen=True)
class ItemDetails:
    item: FoundItem
    values: dict[str, Any]
    # None if it was kept from an earlier run.
    record: Record | None
    is_archived: bool
    # The oldest comes first.
    history: list[ItemInRun]


def item_details(crawl: CrawlView, run: RunView, position: Position) -> ItemDetails:
    if not (item := items.find_item(run.store, run.id, position)):
        raise NotFound(f'run {run.number} of "{crawl.name}" has no such item; a retry may have replaced it')
    record = None if item.kept_from else queries.record_by_id(run.store, run.id, item.page)
    is_archived = bool(record and capture_of(run.store, run.id, item.page, reads_body=False))
    return ItemDetails(item, read_item(item.data), record, is_archived, _history(crawl, run, item))


def _history(crawl: CrawlView, own_run: RunView, item: FoundItem) -> list[ItemInRun]:
    neighbours = [] if item.key else items.from_same_page(own_run.store, own_run.id, item)
    ignored = set(crawl.definition.ignored_fields if crawl.definition else ())
    at = crawl.runs.index(own_run)
    history: list[ItemInRun] = []
    last: FoundItem | None = None
    for run in crawl.runs[max(0, at - 2 * _RUNS_AROUND) : at + _RUNS_AROUND + 1]:
        same = item if run is own_run else _same_item(run, item, neighbours)
        values, earlier = read_item(same.data) if same else {}, read_item(last.data) if last else None
        history.append(
            ItemInRun(run, same, values, earlier, _changed(last, same, ignored) if last and same else [])
        )
        # What a broken run has made of the item is not what the site has said.
        if same and (not last or run.verdict not in ("held back", "lost results")):
            last = same
    return history


def _same_item(run: RunView, item: FoundItem, neighbours: list[FoundItem]) -> FoundItem | None:
    """It is known by its key or else by its page. Where that has several items, a field must tell which."""
    if item.key and (keyed := items.with_key(run.store, run.id, item.key)):
        return keyed[0]
    others = [one for one in items.from_same_page(run.store, run.id, item) if not (item.key and one.key)]
    if len(others) <= 1 and len(neighbours) <= 1:
        return next(iter(others), None)
    fields = identifying_fields(one.data for one in max(neighbours, others, key=len))
    if fields and (wanted := read_item(item.data).get(fields[0])):
        for other in others:
            if read_item(other.data).get(fields[0]) == wanted:
                return other
    return next((one for one in others if one.data == item.data), None)


def _changed(old: FoundItem, new: FoundItem, ignored: set[str]) -> list[str]:
    before, after = (json.loads(one.data, parse_int=float) for one in (old, new))
    skipped = crawl_fields(before, old.depth, old.referrer) & crawl_fields(after, new.depth, new.referrer)
    return differing_fields(before, old.url, after, new.url, skipped | ignored)
