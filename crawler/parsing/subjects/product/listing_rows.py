"""Finding the rows of a plain listing, which have neither pictures nor headings to show what they are."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from urllib.parse import urlsplit

from selectolax.lexbor import LexborNode

from crawler.parsing.html import nodes

_LEVELS_ABOVE_SKU, _LONGEST_ROW, _FEWEST_ROWS = 3, 300, 3
_WORD = re.compile(r"(?<!\S)[^\W\d]{2,}(?!\S)")
_BUYS_OR_DOWNLOADS = re.compile(
    r"(?<![a-z])(cart|basket|checkout|buy|order|add|addto\w+|warenkorb|panier|carrito|carrello|koszyk"
    r"|download|datasheet)s?(?![a-z])|\.(pdf|zip|docx?|xlsx?|dwg|dxf|ste?p|jpe?g|png|webp|gif|avif)\b",
    re.IGNORECASE,
)


def listing_row_ids(
    body: LexborNode,
    texts: Iterable[tuple[LexborNode, str]],
    own_urls: Collection[str],
    resolve: Callable[[str], str | None],
) -> set[int]:
    """A listing is a group of siblings that each have a SKU, and begin with a link to a different page."""
    skus = [*body.css('[class*="sku" i]'), *(node for node, text in texts if text[:3].lower() == "sku")]
    around = {one.mem_id: one for sku in skus for one in islice(nodes.ancestors(sku), _LEVELS_ABOVE_SKU)}
    groups: dict[object, dict[int, str]] = defaultdict(dict)
    for row in around.values():
        if row.parent and (href := _leading_link(row)) and (url := resolve(href)):
            groups[row.parent.mem_id, row.tag][row.mem_id] = url
    return {
        row_id
        for urls in groups.values()
        if len(set(urls.values())) >= _FEWEST_ROWS and not _may_be_variants(urls.values(), own_urls)
        for row_id in urls
    }


def _leading_link(row: LexborNode) -> str | None:
    """The address of the link whose text a plain, short row begins with."""
    link = row.css_first("a[href]")
    if not link or not (name := link.text(strip=True)) or row.css_first("img, h1, h2, h3, h4, h5"):
        return None
    # A listing names its products. A link that shows only a code, with no word in it, may be a variant's.
    if not _WORD.search(name):
        return None
    text = row.text(strip=True)
    return link.attrs.sget("href") if len(text) <= _LONGEST_ROW and text.startswith(name) else None


def _may_be_variants(urls: Collection[str], own_urls: Collection[str]) -> bool:
    """The rows of one product's variants have SKUs and links too, and that product must not be dropped."""
    links, own_paths = list(map(urlsplit, urls)), [urlsplit(url).path for url in own_urls]
    if {link.path.rstrip("/") for link in links} & {path.rstrip("/") for path in own_paths}:
        return True
    # A variant's path often extends its product's, as /mug/large and /mug-large do.
    beginnings = tuple(path + separator for path in own_paths for separator in "/-")
    return all(
        link.path.startswith(beginnings) or _BUYS_OR_DOWNLOADS.search(f"{link.path}?{link.query}")
        for link in links
    )
