"""A page's main content, without its menus and footers."""

from collections.abc import Callable
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from crawler.errors import require_extra
from crawler.spider.nodes import text_of


def require_trafilatura(purpose: str) -> None:
    require_extra("text", "trafilatura", purpose)


def main_content(
    tree: LexborHTMLParser, resolve: Callable[[str], str | None], form: Literal["text", "markdown"]
) -> str:
    require_trafilatura("Extracting a page's content")
    import trafilatura

    markdown = form == "markdown"
    content = trafilatura.extract(
        _with_absolute_urls(tree, resolve) if markdown else tree.html or "",
        output_format="markdown" if markdown else "txt",
        include_links=markdown,
        include_images=markdown,
        include_comments=False,
    )
    # Trafilatura gives nothing for some very short pages.
    return content or (text_of(tree.body) if tree.body else "")


def _with_absolute_urls(tree: LexborHTMLParser, resolve: Callable[[str], str | None]) -> str:
    copy = tree.clone()
    for css, name in (("a[href]", "href"), ("img[src]", "src")):
        for node in copy.css(css):
            address, mark, fragment = (node.attrs.get(name) or "").partition("#")
            if url := resolve(address):
                node.attrs[name] = url + mark + fragment
    return copy.html or ""
