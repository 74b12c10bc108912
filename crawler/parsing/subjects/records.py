"""What `page.product()` and `page.article()` give. A field that is not certain is None."""

import datetime
from dataclasses import dataclass


@dataclass(frozen=True)
class Product:
    url: str
    name: str
    price: float | None
    currency: str | None
    sku: str | None
    gtin: str | None
    brand: str | None
    # One of "in_stock", "out_of_stock", "preorder" and "backorder".
    availability: str | None
    images: list[str]
    description: str | None


@dataclass(frozen=True)
class Article:
    url: str
    title: str
    # Several are joined by "; ".
    author: str | None
    # The day on which it was first published.
    date: datetime.date | None
    language: str | None
    description: str | None
    image: str | None
    content: str
