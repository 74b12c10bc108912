"""Finding other pages of the same kind as one, by the form of their URLs and then of their markup."""

import re
from collections.abc import Callable, Iterable, Sequence
from urllib.parse import parse_qsl, urlsplit

from crawler.features.learning.search.candidates import evenly_sampled
from crawler.features.learning.search.selectors import signature
from crawler.model.urls import origin_of
from crawler.parsing.page import Page
from crawler.parsing.recognising.action_links.links import judge_links

# Gives the page at a URL, or None if it cannot or may not be had.
Fetch = Callable[[str], Page | None]

WANTED_PAGES = 6
_PAGES_SEARCHED_FOR_LINKS = 3
# All the pages of a site have its header and footer, so a page counts only if it is nearly as similar
# as the most similar one.
_LEAST_LIKENESS, _MARGIN = 0.6, 0.25
_ELEMENTS_COMPARED = 5000
_NO_PAGE = re.compile(r"\.(jpe?g|png|gif|webp|svg|pdf|zip|docx?|xlsx?|csv|mp[34]|xml)$", re.IGNORECASE)


def safe_links(page: Page) -> list[str]:
    """Those to other pages of the same site that neither log out nor change anything."""
    links = [url for url, reason in judge_links(page).items() if not reason and url != page.url]
    return [
        url
        for url in links
        if origin_of(url) == origin_of(page.url) and not _NO_PAGE.search(urlsplit(url).path)
    ]


def find_similar(page: Page, fetch: Fetch, known_links: Sequence[str] = ()) -> list[Page]:
    """A page often has no link to similar pages, but its breadcrumbs lead to a listing of them."""
    links = [*known_links, *safe_links(page)]
    crumbs = [link.url for link in page.links('[class*="breadcrumb" i], [aria-label*="breadcrumb" i]')][::-1]
    above = sorted((url for url in links if page.url.startswith(url)), key=len, reverse=True)
    listings = [url for url in dict.fromkeys([*crumbs, *above]) if url in links]
    for url in listings[:_PAGES_SEARCHED_FOR_LINKS]:
        if len(like_in_form(page.url, set(links) - set(listings))) < WANTED_PAGES and (listing := fetch(url)):
            links += safe_links(listing)
    urls = like_in_form(page.url, (url for url in links if url not in listings))
    return most_alike(page, filter(None, map(fetch, evenly_sampled(urls, WANTED_PAGES))))


def like_in_form(url: str, others: Iterable[str]) -> list[str]:
    """Those of the other URLs that are most like it, if they have the same parts at all."""
    path, names = _parts(url)
    scores = {}
    for other in others:
        other_path, other_names = _parts(other)
        if other != url and len(other_path) == len(path) and other_names == names:
            pairs = list(zip(path, other_path, strict=True))
            same = sum(mine == theirs for mine, theirs in pairs[:1]) if len(path) > 1 or names else 0
            scores[other] = same + sum(_form(mine) == _form(theirs) for mine, theirs in pairs)
    best = max(scores.values(), default=0)
    return [other for other, score in scores.items() if score == best]


def _parts(url: str) -> tuple[list[str], set[str]]:
    parts = urlsplit(url)
    return parts.path.strip("/").split("/"), {name for name, _ in parse_qsl(parts.query)}


def _form(segment: str) -> tuple[bool, bool, str]:
    """Whether it is a number, whether it ends in one, and its extension."""
    stem, dot, extension = segment.partition(".")
    return stem.isdecimal(), stem[-1:].isdecimal(), dot + extension[-4:]


def most_alike(page: Page, others: Iterable[Page]) -> list[Page]:
    own = _kinds_of_elements(page)
    scored = []
    for other in others:
        if other.url != page.url and other.body != page.body:
            theirs = _kinds_of_elements(other)
            scored.append((2 * len(own & theirs) / max(len(own) + len(theirs), 1), other))
    least = max(_LEAST_LIKENESS, max((score for score, _ in scored), default=0) - _MARGIN)
    return [other for score, other in scored if score >= least]


def _kinds_of_elements(page: Page) -> set[object]:
    found = page.tree.css("body *")[:_ELEMENTS_COMPARED]
    return {(signature(node.parent)[:2], signature(node)[:2]) for node in found if node.parent}
