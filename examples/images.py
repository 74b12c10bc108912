"""Saving images. Each is named by its hash, and its item refers to it by that name.

crawlery run examples/images.py $SITE/gallery -o images.jsonl
"""

from collections.abc import Iterator

from crawler import Page, Request


def parse(page: Page) -> Iterator[Request]:
    for image in page.links("main img"):
        yield page.follow(image, save_image, caption=image.text)


def save_image(page: Page, caption: str) -> Iterator[dict[str, str]]:
    yield {"caption": caption, "url": page.url, "file": page.save()}
