"""Telling a site's menus from a page's records, since a menu repeats just as records do."""

import re
from collections.abc import Sequence

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.scope import Scope
from crawler.parsing.html.nodes import outermost, text_of

_MENUS = (
    ":is(nav, footer, aside, header:not(article *, li *, section *), select, svg, "
    "[role=navigation], [role=menu], [role=menubar], [role=banner], [role=contentinfo])"
)
_MENU_NAMES = re.compile(
    r"(?<![a-z])(nav\w*|menus?|sidebar|footer|breadcrumbs?|pag(er|ination))(?![a-z])|menu|[a-z]nav\b"
)
_LONGEST_ENTRY, _LEAST_DATA = 60, 0.5
# A date, an amount or a reference number. A year alone is as likely to be an entry of a menu of archives.
_DATA = re.compile(
    r"\d[-/.,: ]\d|\d\d?,? \d{4}|\d{5}|[$€£¥₹] ?\d|\d ?[$€£¥₹%]|\d-?[A-Za-z]+-?\d|\d\d? [^\W\d]+ \d"
)
_DOCUMENT = re.compile(r"\.(pdf|docx?|xlsx?|csv|zip|mp[34])\b", re.IGNORECASE)


def inside_menus(scope: Scope) -> set[int]:
    """The ids of the elements that the markup puts in a menu. An unclosed one may hold the whole page."""
    named = [
        node
        for node in scope.select("body :is(div, ul, ol, table, td, section):is([class], [id])")
        if _MENU_NAMES.search(f"{node.attrs.sget('class')} {node.attrs.sget('id')}".lower())
        and _is_mostly_links([node])
    ]
    marked = [node for node in scope.select(_MENUS) if not node.css_first("main, [role=main], table th")]
    return {inner.mem_id for menu in outermost([*marked, *named]) for inner in menu.css("*")}


def is_menu(rows: Sequence[LexborNode]) -> bool:
    """Whether the rows are little but short links, with no date, amount, picture or document among them."""
    return _is_mostly_links(rows) and sum(map(has_data, rows)) < len(rows) * _LEAST_DATA


def _is_mostly_links(rows: Sequence[LexborNode]) -> bool:
    linked = sum(len(link.text(strip=True)) for row in rows for link in row.css("a[href]"))
    return linked > 0.7 * sum(len(row.text(strip=True)) for row in rows)


def has_data(row: LexborNode) -> bool:
    links = row.css("a[href]")
    if row.css_first("ul a[href]") and row.tag == "li":
        return False
    has_long_link = any(len(link.text(strip=True)) > _LONGEST_ENTRY for link in links)
    has_document = any(_DOCUMENT.search(link.attrs.sget("href")) for link in links)
    is_card = bool(row.css_first("img") and row.text(strip=True)) or bool(
        row.css_first("h2, h3, h4") and len(links) <= 2
    )
    return has_long_link or has_document or is_card or bool(_DATA.search(text_of(row)))
