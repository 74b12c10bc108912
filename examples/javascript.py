"""Read a page that is empty until its JavaScript has run. This needs the "browser" extra and Chromium.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/javascript.py --arg site=http://127.0.0.1:8800 -o quotes.jsonl
"""

from collections.abc import Iterator

from crawler import Page, Request


def start(site: str) -> Iterator[Request]:
    yield Request(f"{site}/quotes").replace(render=True, wait_for=".quote")


def parse(page: Page) -> Iterator[dict[str, str]]:
    for quote in page.texts(".quote"):
        yield {"quote": quote}
