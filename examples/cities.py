"""Follow three levels of pages: a list of cities, each city's people, and each person's profile.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/cities.py http://127.0.0.1:8800/cities -o people.csv
"""

from collections.abc import Iterator

from crawler import Page, Request


def parse(page: Page) -> Iterator[Request]:
    for link in page.links("a.city"):
        yield page.follow(link, parse_city, city=link.text)


def parse_city(page: Page, city: str) -> Iterator[Request]:
    for link in page.links("a.profile"):
        yield page.follow(link, parse_profile, city=city)


def parse_profile(page: Page, city: str) -> Iterator[dict[str, object]]:
    age = page.text(".age")
    yield {"name": page.text("h1"), "age": int(age) if age else None, "job": page.text(".job"), "city": city}
