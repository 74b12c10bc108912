"""Scrape a paginated shop into dataclass items, with exact prices, dates and fields from JSON-LD.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/shop.py http://127.0.0.1:8800/shop -o products.csv
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from crawler import Page, Request


@dataclass
class Product:
    name: str
    sku: str
    price: Decimal | None
    added: date | None
    url: str


def parse(page: Page) -> Iterator[Request]:
    for link in page.links(".product a"):
        # Fetch products first, so that items arrive while the list is still being read.
        yield page.follow(link, parse_product).replace(priority=1)
    for link in page.links("a.next"):
        yield page.follow(link)


def parse_product(page: Page) -> Iterator[Product]:
    data = page.metadata.json_ld[0]
    price, added = page.text(".price"), page.text("time")
    yield Product(
        name=data["name"],
        sku=data["sku"],
        price=Decimal(price.lstrip("$").replace(",", "")) if price else None,
        added=date.fromisoformat(added) if added else None,
        url=page.url,
    )
