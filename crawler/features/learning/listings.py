"""Learning a listing whose records lead to pages of their own, from values on one of those pages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from selectolax.lexbor import LexborNode

from crawler.features.learning.learn import has_values
from crawler.features.learning.menus import inside_menus
from crawler.features.learning.records import repeated_records
from crawler.features.learning.search.candidates import evenly_sampled
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.pager import next_selector
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.selectors import Selectors, best_fitting
from crawler.features.learning.search.values import folded, words
from crawler.features.learning.similar_pages import Fetch, like_in_form, safe_links
from crawler.parsing.page import Page

_MAX_PAGES_TRIED, _LEAST_RECORDS, _MAX_SELECTORS = 24, 3, 300
_LINK_WORDS = name_words("item card product result title name link")


@dataclass(frozen=True)
class Links:
    """The selectors of a listing's links to its records' pages, and to its next page."""

    to_details: str
    next: str | None
    urls: list[str]


def find_detail_page(listing: Page, examples: Mapping[str, list[str]], fetch: Fetch) -> Page | None:
    """The linked page that has all the values. A record that shows some of them is tried first."""
    scope, texts = Scope(listing), [text for given in examples.values() for text in given]
    rows = _linked_records(scope) or _links_outside_menus(scope)
    if is_on_listing := has_values(listing, examples):
        # It may be the page of one record, with others beside it. That has its values outside of those too.
        whole, in_rows = folded(listing.text()), folded(" ".join(scope.text_of(row) for row, _ in rows))
        if any(whole.count(text) > in_rows.count(text) for text in map(folded, texts) if len(text) > 5):
            return None
        rows = [(row, url) for row, url in rows if _shown_share(texts, _all_text(row, url)) > 0.5]
    rows.sort(key=lambda pair: -_shown_share(texts, _all_text(*pair)))
    # A record that is on sale, say, may have other markup than the rest, but has a URL like theirs.
    urls = [url for _, url in rows]
    urls += like_in_form(urls[0], safe_links(listing)) if urls and not is_on_listing else []
    pages = filter(None, map(fetch, list(dict.fromkeys(urls))[:_MAX_PAGES_TRIED]))
    return next((page for page in pages if has_values(page, examples)), None)


def _all_text(row: LexborNode, url: str) -> str:
    """A long name may be cut short, and stand in full only in an attribute or the URL."""
    return f"{row.html} {url}"


def _shown_share(texts: list[str], shown: str) -> float:
    known = words(shown)
    return sum(len(words(text) & known) / max(len(words(text)), 1) for text in texts) / len(texts)


def _linked_records(scope: Scope) -> list[tuple[LexborNode, str]]:
    """Each of the page's repeated records with its first link."""
    for group in repeated_records(scope)[:3]:
        if len(found := _with_first_link(scope, group.rows)) >= _LEAST_RECORDS:
            return found
    return []


def _links_outside_menus(scope: Scope) -> list[tuple[LexborNode, str]]:
    in_menus = inside_menus(scope)
    return _with_first_link(scope, [link for link in scope.select("a[href]") if link.mem_id not in in_menus])


def _with_first_link(scope: Scope, rows: list[LexborNode]) -> list[tuple[LexborNode, str]]:
    """A row that has no link which is safe to follow is left out."""
    safe = set(safe_links(scope.page))

    def urls_in(node: LexborNode) -> Iterator[str]:
        resolved = (scope.page.resolve(link.attrs.sget("href")) for link in node.css("a[href]"))
        return (url for url in resolved if url and url in safe)

    return [(row, url) for row in rows if (url := next(urls_in(row), None))]


def _urls_of_records(scope: Scope, example: str) -> set[str]:
    """The records' URLs may differ in form, and a menu may have others of the example's form."""
    alike = {example, *like_in_form(example, safe_links(scope.page))}
    records = _linked_records(scope)
    urls = {url for _, url in records or _links_outside_menus(scope)}
    if example not in urls:
        return alike
    if len(urls & alike) * 2 > len(urls) or urls & alike == {example}:
        return urls
    if not records:
        return alike
    # Records with other URLs are of another kind, such as posts among products, only if a class says so too.
    of_alike = set.intersection(*(_classes(row) for row, url in records if url in alike))
    of_others = {name for row, url in records if url not in alike for name in _classes(row)}
    return urls if of_alike <= of_others else alike


def _classes(row: LexborNode) -> set[str]:
    """Those of the row and of its first link."""
    return {
        name for node in (row, row.css_first("a[href]")) if node for name in node.attrs.sget("class").split()
    }


def learn_links(listing: Page, detail: Page, asked_url: str) -> Links | None:
    """None if the listing has no link to the page. `asked_url` may have redirected to the page."""
    scope, own = Scope(listing), {detail.url, asked_url}
    in_menus, safe = inside_menus(scope), safe_links(listing)
    anchors = [(link, listing.resolve(link.attrs.sget("href"))) for link in scope.select("a[href]")]
    if not (to_detail := [(link, url) for link, url in anchors if url and url in own]):
        return None
    link_url = to_detail[0][1]
    wanted = _urls_of_records(scope, link_url)
    wanted &= {url for link, url in anchors if url and link.mem_id not in in_menus} | {link_url}
    selectors = Selectors(scope, _LINK_WORDS, is_for_many=True)
    costs = {css: cost for link, _ in evenly_sampled(to_detail, 3) for css, cost in selectors.of(link)}
    url_of = {link.mem_id: url for link, url in anchors}

    def urls_found_by(css: str) -> set[str | None]:
        return {url_of.get(node.mem_id) for node in scope.select(css)}

    css = best_fitting(costs, wanted, urls_found_by, _MAX_SELECTORS)
    return Links(css, next_selector(scope), [url for url in safe if url in wanted])
