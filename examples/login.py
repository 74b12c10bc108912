"""Log in through a form. Its hidden token is sent along, and every worker gets the session's cookie.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/login.py --arg site=http://127.0.0.1:8800 -o orders.csv
"""

import os
from collections.abc import Iterator

from crawler import Page, Request


def start(site: str) -> Iterator[str]:
    yield f"{site}/login"


def parse(page: Page) -> Iterator[Request]:
    fields = {"user": "demo", "password": os.environ.get("SHOP_PASSWORD", "demo")}
    yield page.submit("form#login", fields, parse_account)


def parse_account(page: Page) -> Iterator[Request]:
    if page.select("form#login"):
        raise RuntimeError(f"could not log in: {page.text('.note')}")
    for link in page.links("a.order"):
        yield page.follow(link, parse_order)


def parse_order(page: Page) -> Iterator[dict[str, str | None]]:
    yield {"order": page.text("h1"), "product": page.text(".product")}
