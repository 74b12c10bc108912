"""Page through a JSON API with POST requests. They share a URL, but their bodies differ, so each is fetched.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/json_api.py --arg site=http://127.0.0.1:8800 -o books.jsonl
"""

from collections.abc import Iterator

from crawler import Page, Request


def start(site: str) -> Iterator[Request]:
    yield Request(f"{site}/api/books").replace(json={"page": 1})


def parse(page: Page) -> Iterator[Request | dict[str, object]]:
    reply = page.json()
    yield from reply["books"]
    if reply["next_page"]:
        yield page.follow(page.url).replace(json={"page": reply["next_page"]})
