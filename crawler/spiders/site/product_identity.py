"""Recognising one product under several URLs, on a shop that may name no canonical one.

A shop may show a product under each of its categories, and above its reviews. Those URLs have one part in
common, which is made from its name.
"""

import re
from typing import Any
from urllib.parse import unquote

from crawler.model.spellings import normalized

_PAGE_ABOUT_IT = re.compile("reviews?|ratings?|comments?|questions?|print")


def identify_product(url: str, product: dict[str, Any]) -> tuple[str, list[object]]:
    """The URL of the product's own page, and the values that are equal only for the same product."""
    segments, name = url.rstrip("/").split("/"), _letters(product["name"])
    named = [
        index for index, one in enumerate(segments) if index > 2 and name and name in _letters(unquote(one))
    ]
    address = normalized(url)
    if named and "?" not in url:
        start = named[-1]
        if segments[start + 1 :] and _PAGE_ABOUT_IT.fullmatch(segments[start + 1]):
            segments = segments[: start + 1]
            url = "/".join(segments)
        address = "/".join([segments[2], *segments[start:]])
    values = [product[field] for field in ("name", "price", "currency", "sku", "gtin")]
    # Variants may share their code, and differ only in their pictures.
    return url, [product["images"] if product["sku"] or product["gtin"] else address, *values]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
