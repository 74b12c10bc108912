"""What the sites that never end, and those that only seem not to, are made of."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from urllib.parse import parse_qsl

from tests.support.server import NOT_FOUND, Reply, html

FIRST_DAY = date(2031, 1, 1)


@dataclass(frozen=True)
class Site:
    # Given a path with its query, it gives the page or None.
    answer: Callable[[str], Reply | None]
    # The pages that a crawl must have, as `page_of` names them.
    real: frozenset[str]
    page_of: Callable[[str], str] = str

    @property
    def routes(self):
        return {"/robots.txt": NOT_FOUND, "*": lambda hit: self.answer(hit.target) or NOT_FOUND}

    def lost(self, server, items):
        targets = (item["url"].removeprefix(server.url("/")[:-1]) for item in items)
        return sorted(self.real - set(map(self.page_of, targets)))


def day(number):
    return FIRST_DAY + timedelta(number)


def token(seed, length=32):
    return hashlib.sha256(str(seed).encode()).hexdigest()[:length]


def word(seed):
    return "".join(chr(ord("a") + int(digit, 16)) for digit in token(seed, 9))


def anchors(links):
    return "".join(f'<a href="{href}">{text}</a> ' for href, text in links.items())


def page(title, body, footer=""):
    return html(title, f'<nav><a href="/">Home</a></nav><main>{body}</main><footer>© 2031 {footer}</footer>')


def split(target):
    path, _, query = target.partition("?")
    return path, parse_qsl(query)


def from_table(pages):
    return Site(pages.get, frozenset(pages))


def together(*sites):
    """One site that has all of their pages, and a home page with all of their home pages' links."""

    def answer(target):
        replies = [reply for site in sites if (reply := site.answer(target))]
        return Reply("".join(reply.body for reply in replies)) if target == "/" else next(iter(replies), None)

    return Site(answer, frozenset().union(*(site.real for site in sites)))
