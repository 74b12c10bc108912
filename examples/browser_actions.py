"""Click, scroll, type and read what a page loads. This needs the "browser" extra and Chromium.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/browser_actions.py --arg site=http://127.0.0.1:8800 -o notes.jsonl
"""

from collections.abc import Iterator

from playwright.async_api import Page as Tab

from crawler import Page, Request


def start(site: str) -> Iterator[Request]:
    yield Request(f"{site}/js/more").replace(click=".more")
    yield Request(f"{site}/js/feed").replace(scroll=True)
    yield Request(f"{site}/js/window", parse_replies).replace(scroll=True)
    yield Request(f"{site}/js/search").replace(act=search)
    yield Request(f"{site}/js/components", parse_components).replace(screenshot=True)


async def search(tab: Tab) -> None:
    await tab.fill("[name=q]", "Note 4")
    await tab.click("button")
    await tab.wait_for_selector(".note")


def parse(page: Page) -> Iterator[dict[str, str]]:
    for text in page.texts(".note"):
        yield {"url": page.url, "note": text}


def parse_replies(page: Page) -> Iterator[dict[str, str]]:
    """The replies that a list loads are often easier to read than its rows."""
    for reply in page.responses:
        if "/api/notes" in reply.url:
            for note in reply.json()["notes"]:
                yield {"url": page.url, "note": note["text"]}


def parse_components(page: Page) -> Iterator[dict[str, str | None]]:
    yield {
        "url": page.url,
        "price": page.text("price-tag .price"),
        "first_ferry": page.frames[0].text("p"),
        "picture": page.screenshot,
    }
