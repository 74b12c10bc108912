"""A page's main content, without its menus and footers."""

import warnings
from collections.abc import Callable
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from crawler.errors import require_extra
from crawler.parsing.nodes import text_of

# Importing trafilatura warns about a part of its own downloader, which is never used here.
warnings.filterwarnings("ignore", "SOCKS support in urllib3")

_MENUS_AND_FOOTERS = "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo]"


def require_trafilatura(purpose: str) -> None:
    require_extra("text", "trafilatura", purpose)


def main_content(
    tree: LexborHTMLParser, resolve: Callable[[str], str | None], form: Literal["text", "markdown"]
) -> str:
    require_trafilatura("Extracting a page's content")
    # This is an optional extra, so it cannot be imported at the top.
    import trafilatura

    markdown = form == "markdown"
    prepared = _prepared(tree, resolve)
    content = trafilatura.extract(
        prepared.html or "",
        output_format="markdown" if markdown else "txt",
        include_links=markdown,
        include_images=markdown,
        include_comments=False,
    )
    # Trafilatura gives nothing for some very short pages.
    return content or (text_of(prepared.body) if prepared.body else "")


def _prepared(tree: LexborHTMLParser, resolve: Callable[[str], str | None]) -> LexborHTMLParser:
    """A copy with absolute URLs, and without menus or the "¶" links that manuals put after headings."""
    copy = tree.clone()
    # On a short page trafilatura falls back on all the text, even what is marked as not the content.
    for node in reversed(copy.css(_MENUS_AND_FOOTERS)):
        if not node.css_first("main, article, h1"):
            node.decompose()
    for node in reversed(copy.css('a[href^="#"]')):
        if node.text().strip() in ("¶", "#", "§", "🔗", "\u200b"):
            node.decompose()
    for css, name in (("a[href]", "href"), ("img[src]", "src")):
        for node in copy.css(css):
            address, mark, fragment = (node.attrs.get(name) or "").partition("#")
            if url := resolve(address):
                node.attrs[name] = url + mark + fragment
    return copy
