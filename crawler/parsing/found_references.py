"""The references of one response, resolved."""

from typing import NamedTuple

from crawler.errors import PageError
from crawler.model.download import Response
from crawler.model.urls import resolve
from crawler.parsing.page import Page
from crawler.parsing.references import Kind, css_text, visit_css, visit_html


class Reference(NamedTuple):
    url: str
    # The URL as it is written, with any fragment.
    href: str
    kind: Kind


def references_of(response: Response | None, page: Page | None) -> list[Reference]:
    """Those of an HTML page or a style sheet, each once. Anything else has none."""
    found: dict[tuple[str, Kind], None] = {}

    def note(href: str, kind: Kind) -> str:
        found[href, kind] = None
        return href

    if page and page.is_html:
        try:
            visit_html(page.tree, note)
        except PageError:
            return []
        return [Reference(url, href, kind) for href, kind in found if (url := page.resolve(href))]
    if response and response.status == 200 and response.media_type == "text/css":
        visit_css(css_text(response), note)
        return [Reference(url, href, kind) for href, kind in found if (url := resolve(href, response.url))]
    return []
