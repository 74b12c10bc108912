"""A user's spider for Crawlery. scrapy_five_fields.py is the same one for Scrapy."""


def parse(page):
    yield {
        "url": page.url,
        "title": page.text("title"),
        "heading": page.text(".row h3"),
        "summary": page.text(".row p"),
        "first_link": page.attr(".row a", "href"),
    }
    for link in page.links(".row a"):
        yield page.follow(link)
