"""A page's main content, without its menus and footers."""

import warnings
from collections.abc import Callable
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from crawler.errors import require_extra
from crawler.spider.nodes import text_of

# Importing trafilatura warns about a part of its own downloader, which is never used here.
warnings.filterwarnings("ignore", "SOCKS support in urllib3")


def require_trafilatura(purpose: str) -> None:
    require_extra("text", "trafilatura", purpose)


def main_content(
    tree: LexborHTMLParser, resolve: Callable[[str], str | None], form: Literal["text", "markdown"]
) -> str:
    require_trafilatura("Extracting a page's content")
    import trafilatura

    markdown = form == "markdown"
    content = trafilatura.extract(
        _prepared(tree, resolve),
        output_format="markdown" if markdown else "txt",
        include_links=markdown,
        include_images=markdown,
        include_comments=False,
    )
    # Trafilatura gives nothing for some very short pages.
    return content or (text_of(tree.body) if tree.body else "")


def _prepared(tree: LexborHTMLParser, resolve: Callable[[str], str | None]) -> str:
    """The page with absolute URLs, and without the link that manuals put after each heading."""
    copy = tree.clone()
    for node in reversed(copy.css('a[href^="#"]')):
        if node.text().strip() in ("¶", "#", "§", "🔗", "\u200b"):
            node.decompose()
    for css, name in (("a[href]", "href"), ("img[src]", "src")):
        for node in copy.css(css):
            address, mark, fragment = (node.attrs.get(name) or "").partition("#")
            if url := resolve(address):
                node.attrs[name] = url + mark + fragment
    return copy.html or ""
