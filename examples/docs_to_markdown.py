"""A documentation site as a folder of Markdown files. Needs the "text" extra.

crawlery run examples/docs_to_markdown.py $SITE/docs/ -o manual/
"""

from collections.abc import Iterator

from crawler import Page, Request


def should_follow(url: str) -> bool:
    return "/docs/" in url


def parse(page: Page) -> Iterator[Request | dict[str, str | None]]:
    yield {"url": page.url, "title": page.metadata.title, "content": page.markdown()}
    for link in page.links():
        yield page.follow(link)
