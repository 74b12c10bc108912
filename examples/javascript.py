"""A page that is empty until its JavaScript has run. Needs the "browser" extra and Chromium.

crawlery run examples/javascript.py --arg site=$SITE -o quotes.jsonl
"""

from collections.abc import Iterator

from crawler import Page, Request


def start(site: str) -> Iterator[Request]:
    yield Request(f"{site}/quotes").replace(render=True, wait_for=".quote")


def parse(page: Page) -> Iterator[dict[str, str]]:
    for quote in page.texts(".quote"):
        yield {"quote": quote}
