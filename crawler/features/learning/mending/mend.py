"""Going through a spider's page types, for each selector that decayed."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from typing import Any

from crawler.features.learning.mending.evidence import Evidence, Visit
from crawler.features.learning.mending.items import Extraction, mend_items
from crawler.features.learning.mending.links import MIN_RECALL, LinkExample, find_links, recall, urls_of
from crawler.features.learning.mending.repairs import Repair
from crawler.features.learning.search.candidates import evenly_sampled
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.pager import next_selector
from crawler.features.learning.search.rows import Record
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import is_url, listed
from crawler.features.learning.spec_files import KeyPath
from crawler.model.item import is_empty
from crawler.spiders.spec.fields import Field
from crawler.spiders.spec.page_types import Follow, SpecSpider

_PAGES_SEARCHED = 10
# The name under which a row's link stands in its record. No field can have it.
_LINK = ""

Shared = list[tuple[Visit, Visit]]


def mend_spec(spider: SpecSpider, evidence: Evidence) -> Iterator[Repair]:
    for name, page_type in spider.page_types.items():
        path: KeyPath = ("pages", name)
        shared = evidence.shared(spider.parser_of(name))
        if page_type.fields:
            extraction = Extraction(
                path, "fields", page_type.fields, bool(page_type.rows), _items_of, page_type.rows
            )
            yield from mend_items(extraction, evidence, shared)
        for index, follow in enumerate(page_type.follows):
            rivals = [other for other in page_type.follows if other is not follow and other.to == follow.to]
            yield from _mend_follow(
                (*path, "follow", index), follow, rivals, spider.parser_of(follow.to), evidence, shared
            )


def mend_python(evidence: Evidence) -> Iterator[Repair]:
    """Its selectors are not known, so what decayed is told from what its new run lacks."""
    for parser in list(evidence.new.by_parser):
        shared = evidence.shared(parser)
        before, now = ([item for pair in shared for item in pair[side].items] for side in (0, 1))
        fields = {
            name: _field_for(value)
            for item in before[:200]
            for name, value in item.items()
            if not is_empty(value)
        }
        lacking = [name for name in fields if _filled(now, name) < 0.9 * _filled(before, name)]
        if lacking:
            has_rows = fmean(len(old.items) for old, _ in shared if old.items) >= 2
            extraction = Extraction((parser,), "fields", fields, has_rows, _items_of, decayed=lacking)
            yield from mend_items(extraction, evidence, shared)
        for target in sorted({child.parser for old, _ in shared for child in old.children}):
            reached = evidence.new.by_parser.get(target, {})
            lost = [
                child.url not in reached
                for old, _ in shared
                for child in old.children
                if child.parser == target
            ]
            if fmean(lost) > 1 - MIN_RECALL:
                follow = Follow(None, "", target, None, {})
                yield from _mend_follow((parser, f"links to {target}"), follow, [], target, evidence, shared)


def unreached(evidence: Evidence) -> list[str]:
    """The parsers of the healthy run that no page of the later one can be compared for."""
    return [parser for parser in list(evidence.old.by_parser) if not evidence.shared(parser)]


def _items_of(visit: Visit) -> list[Record]:
    return list(visit.items)


def _filled(items: list[dict[str, Any]], name: str) -> int:
    return sum(not is_empty(item.get(name)) for item in items)


def _field_for(value: object) -> Field:
    first = listed(value)[0]
    kind = "url" if is_url(first) else "number" if isinstance(first, int | float) else "text"
    return Field("", None, type=kind, is_list=isinstance(value, list))


def _mend_follow(
    path: KeyPath, follow: Follow, rivals: list[Follow], parser: str, evidence: Evidence, shared: Shared
) -> Iterator[Repair]:
    """`rivals` are the other follows that lead to the same page type."""

    def targets(old: Visit) -> list[Visit]:
        children = [child for child in old.children if child.parser == parser]
        if rivals and (page := evidence.old.load(old)):
            own = _follow_urls(page, follow)
            return [child for child in children if child.url in own]
        return children

    def records(old: Visit) -> list[Record]:
        return [{**child.first_item(), _LINK: child.url} for child in targets(old)]

    shared = [pair for pair in shared if any(child.parser == parser for child in pair[0].children)]
    if follow.rows or follow.passed:
        keys = {_LINK: Field("", None, type="url")}
        extraction = Extraction(path, "pass", follow.passed, bool(follow.rows), records, follow.rows, keys)
        yield from mend_items(extraction, evidence, shared)
        follow = replace(follow, rows=extraction.rows)

    def wanted(old: Visit, page: Scope) -> frozenset[str]:
        return frozenset(
            {child.url for child in targets(old)}.difference(*(_follow_urls(page, one) for one in rivals))
        )

    pages = [
        (page, urls)
        for old, page in evidence.new_pages(evenly_sampled(shared, _PAGES_SEARCHED))
        if (urls := wanted(old, page))
    ]
    if repair := _mend_link(path, follow, pages, set(evidence.old.by_parser.get(parser, ()))):
        for old, page in evidence.new_pages(shared) if isinstance(repair.new, str) else ():
            if urls := wanted(old, page):
                found = _follow_urls(page, replace(follow, css=str(repair.new)))
                is_confirmed = len(found & urls) >= MIN_RECALL * len(urls)
                repair.count(
                    old.url, min(urls), min(found & urls or found, default=None), is_confirmed=is_confirmed
                )
        yield repair


def _mend_link(
    path: KeyPath, follow: Follow, pages: list[tuple[Scope, frozenset[str]]], known: set[str]
) -> Repair | None:
    if not pages:
        return None
    examples = [LinkExample(page, urls) for page, urls in pages]
    if follow.rows:
        rows = ((row, urls & urls_of(row, "a")) for page, urls in pages for row in page.rows(follow.rows))
        examples = [LinkExample(row, urls) for row, urls in rows if urls]
    if follow.css and (not examples or recall(examples, follow.css) >= MIN_RECALL):
        return None
    new = find_links(examples, known, name_words(f"{follow.css} {follow.to}"))
    if not new and follow.css and all(urls_of(one.scope, follow.css) for one in examples):
        # It still finds links. They are others, as on a page of the latest news.
        return None
    repair = Repair((*path, "css") if follow.css else path, follow.css or None, new)
    is_pager = all(len(urls) == 1 and page.page.url in known for page, urls in pages)
    if not new and is_pager and (by_words := next_selector(pages[0][0])):
        repair.new, repair.note = (
            by_words,
            "the old URLs are gone, so this is the link that says it leads to the next page",
        )
    elif not new:
        repair.note = "no selector finds the old links on the new pages"
    return repair


def _follow_urls(page: Scope, follow: Follow) -> set[str]:
    parts = page.rows(follow.rows) if follow.rows else [page]
    return {url for part in parts for url in urls_of(part, follow.css)}
