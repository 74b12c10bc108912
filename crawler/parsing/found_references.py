"""The references of one response, resolved."""

from collections.abc import Callable
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.urls import resolve
from crawler.parsing.links.references import Kind, css_text, visit_css, visit_html
from crawler.parsing.mislabelled import asset_type
from crawler.parsing.page import Page


class Reference(NamedTuple):
    url: str
    # The URL as it is written, with any fragment.
    href: str
    kind: Kind


class References(NamedTuple):
    found: list[Reference]
    # The links and assets that give no http(s) URL, as they are written.
    unresolved: list[str]
    # Whether further assets were left out. Each takes about a kilobyte on its way to the frontier.
    has_too_many: bool = False


def references_of(response: Response | None, page: Page | None, max_assets: int) -> References:
    """Those of an HTML page or a style sheet, each once. Anything else has none."""
    links: dict[tuple[str, Kind], None] = {}
    assets: dict[tuple[str, Kind], None] = {}

    def note(href: str, kind: Kind) -> str:
        if kind in ("link", "hint"):
            links[href, kind] = None
        elif len(assets) <= max_assets and not href.startswith("data:"):
            assets[href, "asset"] = None
        return href

    resolve_href: Callable[[str], str | None]
    if page and page.is_html:
        try:
            visit_html(page.tree, note)
        except PageError:
            return References([], [])
        resolve_href = page.resolve
    elif response and response.status == 200 and _is_style_sheet(response):
        visit_css(css_text(response), note)
        resolve_href = partial(resolve, base=response.url)
    else:
        return References([], [])

    references = References([], [], has_too_many=len(assets) > max_assets)
    for href, kind in chain(islice(assets, max_assets), links):
        if url := resolve_href(href):
            references.found.append(Reference(url, href, kind))
        elif kind != "hint":
            references.unresolved.append(href)
    return references


def _is_style_sheet(response: Response) -> bool:
    return asset_type(response.media_type, response.url, response.body) == "text/css"
