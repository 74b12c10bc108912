"""Who has written an article, and when."""

import datetime
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.parsing.html.nodes import text_of
from crawler.parsing.subjects.things import Thing
from crawler.parsing.tree import Tree
from crawler.parsing.values.dates import find_date
from crawler.parsing.values.element_texts import date_text
from crawler.parsing.values.page_locale import PageLocale, UnclearValue

_DATE_TAGS = re.compile(
    r"(article:)?published_time|date(published)?|pub(lish)?[-_]?date|dc(terms)?\.(date|created|issued)"
)
_ORGANISATIONS = re.compile(r"\w*Organi[sz]ation")
_NO_NAME = re.compile(r"https?:|www\.|@|^(admin\w*|author|user|unknown)$|^\W*\d|.{100}", re.IGNORECASE)
_BY = re.compile(r"^(by|von|par|por) ", re.IGNORECASE)
_TEXTS_AFTER_THE_TITLE, _TEXTS_BEFORE_THE_TITLE, _LONGEST_BYLINE = 25, 6, 120
# Some software gives 1970 or the year 1 in place of no date.
_NO_YEARS = (1, 1969, 1970)


def stated_date(
    tree: Tree, things: list[Thing], title: LexborNode | None, locale: PageLocale
) -> datetime.date | None:
    """The date in the structured data, or else the one beside the title."""
    for text in _date_texts(tree, things, title):
        with suppress(UnclearValue):
            if (date := find_date(text, locale)) and date.year not in _NO_YEARS:
                return date
    return None


def _date_texts(tree: Tree, things: list[Thing], title: LexborNode | None) -> Iterator[str]:
    yield from (
        text for one in things for name in ("datepublished", "datecreated") for text in one.texts(name)
    )
    for meta in tree.metas():
        if _DATE_TAGS.fullmatch(
            (meta.get("property") or meta.get("name") or meta.get("itemprop") or "").lower()
        ):
            yield meta.get("content") or ""
    for node in _texts_around(title, tree.body) if title and tree.body else ():
        holder = node.parent
        if (
            holder
            and holder.tag not in ("script", "style", "h1")
            and len(holder.text(strip=True)) <= _LONGEST_BYLINE
        ):
            yield date_text(holder)


def _texts_around(title: LexborNode, body: LexborNode) -> list[LexborNode]:
    """The text nodes after the title, and then those before it, the nearest first."""
    before = deque[LexborNode](maxlen=_TEXTS_BEFORE_THE_TITLE)
    walk = body.traverse(include_text=True)
    for node in walk:
        if node.mem_id == title.mem_id:
            break
        if _has_words(node):
            before.appendleft(node)
    return [*islice(filter(_has_words, walk), _TEXTS_AFTER_THE_TITLE), *before]


def _has_words(node: LexborNode) -> bool:
    return node.is_text_node and bool((node.text_content or "").strip())


def declared_authors(things: list[Thing], *, of_organisations: bool) -> str | None:
    for thing in things:
        organisations = {one.text("name") for one in thing.things("author") if one.is_a(_ORGANISATIONS)}
        names = [name for name in thing.texts("author") if (name in organisations) == of_organisations]
        if names := [_BY.sub("", name) for name in names if not _NO_NAME.search(name)]:
            return "; ".join(dict.fromkeys(names))
    return None


def marked_authors(tree: Tree) -> str | None:
    """Those in the first hCard of an author, or in the article's <address>, as blogs write them."""
    card = tree.css_first(".vcard.author:not(.comment *)")
    found = card.css(".fn") if card else tree.css('article address > a[href*="author"]')
    names = list(map(text_of, found))
    return "; ".join(name for name in names if name and not _NO_NAME.search(name)) or None


def searched_byline(tree: Tree, url: str, fetched_at: float) -> tuple[str | None, datetime.date | None]:
    """The author and the date that trafilatura finds anywhere on the page."""
    # This is an optional extra, and slow to import.
    from trafilatura import extract_metadata

    latest = datetime.date.fromtimestamp(fetched_at) + datetime.timedelta(days=1)
    # The extensive search would take any year on the page for a date.
    dates = {"extensive_search": False, "original_date": True, "max_date": latest.isoformat()}
    found = extract_metadata(tree.html or "", url, dates)
    return found.author, datetime.date.fromisoformat(found.date) if found.date else None
