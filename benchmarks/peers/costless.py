"""A spider that reads nothing. Each page gives an item, and leads to two more until its host has enough."""

PAGES_ON_EACH_HOST = 200


def parse(page):
    number = int(page.url.rpartition("/")[2])
    yield {"url": page.url, "title": ""}
    for child in (2 * number + 1, 2 * number + 2):
        if child < PAGES_ON_EACH_HOST:
            yield page.follow(f"/{child}")
