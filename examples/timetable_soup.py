"""Use BeautifulSoup to move between siblings, because each departure belongs to the heading above it.

crawlery demo --serve 8800  # the sample site, in another terminal
crawlery run examples/timetable_soup.py http://127.0.0.1:8800/timetable -o ferries.csv
"""

from collections.abc import Iterator

from crawler import Page


def parse(page: Page) -> Iterator[dict[str, str]]:
    for departure in page.soup.select("main p"):
        heading = departure.find_previous_sibling("h2")
        time, _, destination = departure.get_text().partition(" to ")
        yield {"days": heading.get_text() if heading else "", "time": time, "destination": destination}
