"""Log in through a form that needs JavaScript. This needs the "browser" extra and Chromium.

crawlery demo --serve 8800  # the sample site, in another terminal
SITE=http://127.0.0.1:8800 crawlery run examples/browser_login.py -o inbox.jsonl
"""

import os
from collections.abc import Iterator

from playwright.async_api import Page as Tab

from crawler import Page, Request, Session

SITE = os.environ.get("SITE", "http://127.0.0.1:8800")


def start() -> Iterator[Request]:
    yield Request(f"{SITE}/js/api/inbox", parse_api)


async def log_in(tab: Tab) -> None:
    await tab.fill("[name=user]", "demo")
    await tab.fill("[name=password]", os.environ.get("SHOP_PASSWORD", "demo"))
    await tab.click("button")
    await tab.wait_for_url("**/js/inbox")


def on_session(session: Session) -> None:
    session.get(f"{SITE}/js/login", act=log_in)
    # Rendered pages find the token in their local storage. Plain requests need it in a header.
    session.headers["Authorization"] = f"Bearer {session.local_storage(SITE, 'token')}"


def parse_api(page: Page) -> Iterator[dict[str, str] | Request]:
    yield {"from": "a plain request", "message": page.json()["message"]}
    yield page.follow("/js/inbox").replace(wait_for=".message")


def parse(page: Page) -> Iterator[dict[str, str | None]]:
    yield {"from": "a rendered page", "message": page.text(".message")}
