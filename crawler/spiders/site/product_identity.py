"""Recognising one product under several URLs. In doubt, two pages are two products."""

import re
from typing import Any

from crawler.model.spellings import normalized

# A shop may show a product again above its reviews, and name no canonical URL there.
_PAGE_ABOUT_IT = re.compile(r"/(reviews?|ratings?|questions?)(/(add|new|\d+))?/?(\?.*)?$")


def identify_product(url: str, product: dict[str, Any]) -> tuple[str, list[object]]:
    """The URL of the product's own page, and the values that are equal only for the same product."""
    own_url = _PAGE_ABOUT_IT.sub("", url)
    values = [product[field] for field in ("name", "price", "currency", "sku", "gtin")]
    # Variants may share their code, and differ only in their pictures.
    mark = product["images"] if product["sku"] or product["gtin"] else normalized(own_url).rstrip("/")
    return own_url, [mark, *values]
