"""A JSON API that takes its page number in a POST. Requests with different bodies are different requests.

crawlery run examples/json_api.py --arg site=$SITE -o books.jsonl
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
