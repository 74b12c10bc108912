"""Sites for whole crawls, and what their logs show."""

from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

from tests.support.server import NOT_FOUND, html, links


def tree(pages, fan=5, delay=0):
    """Routes for "/" and /1 to /N-1. Each is titled by its number, and links to its children and home."""

    def route(hit):
        name = hit.target[1:] or "0"
        if not name.isdecimal() or int(name) >= pages:
            return NOT_FOUND
        children = range(int(name) * fan + 1, min(int(name) * fan + fan + 1, pages))
        return replace(html(name, links("/", *(f"/{child}" for child in children))), delay=delay)

    return {"*": route}


def titles(items):
    """The numbers of a tree's pages in order, which is `list(range(pages))` if none is lost or doubled."""
    return sorted(int(item["title"]) for item in items)


def page_hits(server):
    return [hit for hit in server.hits if hit.target != "/robots.txt"]


def most_within(hits, seconds):
    times = sorted(hit.time for hit in hits)
    return max((bisect_left(times, start + seconds) - index for index, start in enumerate(times)), default=0)


def most_in_a_second(hits):
    return most_within(hits, 1)


def gaps(hits):
    return [later.time - earlier.time for earlier, later in pairwise(hits)]
