"""The references of one response, resolved."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.urls import resolve
from crawler.parsing.mislabelled import asset_type
from crawler.parsing.page import Page
from crawler.parsing.references import Kind, css_text, visit_css, visit_html


class Reference(NamedTuple):
    url: str
    # The URL as it is written, with any fragment.
    href: str
    kind: Kind


class References(NamedTuple):
    found: list[Reference]
    # The links and assets that give no http(s) URL, as they are written.
    unresolved: list[str]


def references_of(response: Response | None, page: Page | None) -> References:
    """Those of an HTML page or a style sheet, each once. Anything else has none."""
    written: dict[tuple[str, Kind], None] = {}

    def note(href: str, kind: Kind) -> str:
        if not href.startswith("data:"):
            written[href, "asset" if kind == "mask" else kind] = None
        return href

    if page and page.is_html:
        try:
            visit_html(page.tree, note)
        except PageError:
            return References([], [])
        return _resolved(written, page.resolve)
    if response and response.status == 200 and _is_style_sheet(response):
        visit_css(css_text(response), note)
        return _resolved(written, partial(resolve, base=response.url))
    return References([], [])


def _is_style_sheet(response: Response) -> bool:
    return asset_type(response.media_type, response.url, response.body) == "text/css"


def _resolved(written: Iterable[tuple[str, Kind]], resolve_href: Callable[[str], str | None]) -> References:
    references = References([], [])
    for href, kind in written:
        if url := resolve_href(href):
            references.found.append(Reference(url, href, kind))
        elif kind != "hint":
            references.unresolved.append(href)
    return references
