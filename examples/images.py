"""Save the images of a gallery. Each file is named by its hash, and its item holds that name.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/images.py http://127.0.0.1:8800/gallery -o images.jsonl
"""

from collections.abc import Iterator

from crawler import Page, Request


def parse(page: Page) -> Iterator[Request]:
    for image in page.links("main img"):
        yield page.follow(image, save_image, caption=image.text)


def save_image(page: Page, caption: str) -> Iterator[dict[str, str]]:
    yield {"caption": caption, "url": page.url, "file": page.save()}
