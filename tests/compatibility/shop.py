"""The spider of the stored crawls. They hold a hash of this file, so it must never be edited."""

options = {"rate": 0, "host_concurrency": 1, "retries": 0, "timeout": 120, "allow_private": True}


def parse(page):
    yield {"name": page.text("title")}
    for link in page.select("a[data-priority]"):
        request = page.follow(link.attr("href"), parse_product, shelf=link.text())
        yield request.replace(priority=int(link.attr("data-priority")))
    if action := page.attr("form", "action"):
        request = page.follow(action, parse_search, filters={"colours": ["red", "blå"], "limit": 2})
        yield request.replace(json={"query": "tea"}, headers={"X-Search-Key": "key-1"})


def parse_product(page, shelf):
    yield {"name": page.text("title"), "price": int(page.text(".price")), "shelf": shelf}
    for link in page.links("a"):
        yield page.follow(link, parse_product, shelf="related")
    for photo in page.links("img"):
        yield page.follow(photo, save_photo, caption=photo.text)


def parse_search(page, filters):
    yield {"name": "Search", "found": page.json()["found"], "filters": filters}


def save_photo(page, caption):
    yield {"name": caption, "file": page.save()}
