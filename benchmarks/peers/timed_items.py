"""A spider whose items say when they were made, which is just before they are committed."""

import time


def parse(page):
    yield {"url": page.url, "title": page.text("title"), "made_at": time.time()}
    for link in page.links("a"):
        yield page.follow(link)
