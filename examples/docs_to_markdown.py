"""Save a documentation site as a folder of Markdown files. This needs the "text" extra.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/docs_to_markdown.py http://127.0.0.1:8800/docs/ -o manual/
"""

from collections.abc import Iterator

from crawler import Page, Request


def should_follow(url: str) -> bool:
    return "/docs/" in url


def parse(page: Page) -> Iterator[Request | dict[str, str | None]]:
    yield {"url": page.url, "title": page.metadata.title, "content": page.markdown()}
    for link in page.links():
        yield page.follow(link)
