"""Finding the rows of a plain listing, which have neither pictures nor headings to show what they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes

_LEVELS_ABOVE_SKU, _LONGEST_ROW = 3, 700
_BUYS = re.compile(r"(?<![a-z])(cart|basket|checkout|buy|order|add|addto\w+)(?![a-z])", re.IGNORECASE)
_FILE = re.compile(r"\.(?![sx]?html?$|php$|aspx?$|jsp$)[a-z]\w{1,3}$", re.IGNORECASE)


def listing_rows(
    body: LexborNode,
    texts: Iterable[tuple[LexborNode, str]],
    own_urls: Iterable[str],
    resolve: Callable[[str], str | None],
) -> set[int]:
    """The ids of like siblings that each have a SKU, and begin with a link to a different page.

    The rows of one product's variants have SKUs too, but they lead to the basket, a file or their own page.
    """
    own_paths = {urlsplit(url).path for url in own_urls}
    skus = [*body.css('[class*="sku" i]'), *(node for node, text in texts if text[:3].lower() == "sku")]
    around = {one.mem_id: one for sku in skus for one in islice(nodes.ancestors(sku), _LEVELS_ABOVE_SKU)}
    groups: dict[object, dict[int, str]] = defaultdict(dict)
    for row in around.values():
        href = _leading_link(row)
        url = resolve(href) if href else None
        if url and row.parent and _may_be_a_product(url, own_paths):
            parts = tuple(child.tag for child in row.iter())
            groups[row.parent.mem_id, row.tag, parts][row.mem_id] = url
    return {row for urls in groups.values() if len(set(urls.values())) > 1 for row in urls}


def _leading_link(row: LexborNode) -> str | None:
    """The address of the link whose text the row begins with."""
    link = row.css_first("a[href]")
    if not link or not (name := link.text(strip=True)):
        return None
    text = row.text(strip=True)
    return link.attrs.sget("href") if len(text) <= _LONGEST_ROW and text.startswith(name) else None


def _may_be_a_product(url: str, own_paths: set[str]) -> bool:
    parts = urlsplit(url)
    buys = _BUYS.search(f"{parts.path}?{parts.query}")
    return not (parts.path in own_paths or buys or _FILE.search(parts.path))
