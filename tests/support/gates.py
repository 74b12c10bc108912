"""A site that stops a crawl part-way, so that a test can act while it is certain to be running."""

from itertools import count

from tests.support.server import held
from tests.support.sites import tree


def gated_tree(pages, free, gate):
    """A tree that answers `free` requests for pages, and further ones once the event `gate` is set."""
    page, asked = tree(pages)["*"], count(1)
    return {"/robots.txt": page, "*": lambda hit: page if next(asked) <= free else held(gate, page)}
