"""An archived page, as it came and reduced to what is safe to show."""

from collections.abc import Iterator
from html import escape

from selectolax.lexbor import LexborNode
from urllib3 import HTTPHeaderDict

from crawler.errors import NotFound, PageError
from crawler.model.download import Response
from crawler.parsing.page import Page
from crawler.service.console.crawl_view import RunView
from crawler.store.browsing.requests import capture_of

_SHOWN_TAGS = frozenset(
    {
        *("article", "aside", "blockquote", "div", "figure", "footer", "header", "nav", "section"),
        *("h1", "h2", "h3", "h4", "h5", "h6", "p", "pre", "br", "hr", "dd", "dl", "dt", "li", "ol", "ul"),
        *("b", "code", "del", "em", "i", "ins", "small", "strong", "sub", "sup"),
        *("caption", "table", "tbody", "td", "tfoot", "th", "thead", "tr"),
    }
)
_WITHOUT_TEXT = frozenset({"head", "script", "style", "template", "noscript", "svg", "iframe", "select"})
_MAX_SHOWN_BYTES = 3_000_000


def archived_page(run: RunView, page_id: int) -> Page:
    if not (capture := capture_of(run.store, run.id, page_id, reads_body=True)):
        raise NotFound(f'run {run.number} of "{run.crawl}" has not archived this page')
    headers = HTTPHeaderDict([(name, value) for name, value in capture.headers])
    return Page(Response(capture.url, capture.status or 200, headers, capture.body(), capture.media_type))


def as_plain_html(page: Page) -> str | None:
    """Its text and its structure, with no attribute, so it can neither run nor load anything.

    None if it is no HTML, or is too large or too complex.
    """
    try:
        root = page.tree.root if page.is_html and len(page.body) <= _MAX_SHOWN_BYTES else None
    except PageError:
        return None
    return "".join(_markup(root)) if root else None


def _markup(root: LexborNode) -> Iterator[str]:
    # A loop is used because pages can nest deeper than Python's stack.
    waiting: list[LexborNode | str] = [root]
    while waiting:
        node = waiting.pop()
        if isinstance(node, str):
            yield node
        elif node.is_text_node:
            yield escape(node.text_content or "")
        elif node.is_element_node and node.tag not in _WITHOUT_TEXT:
            if node.tag in _SHOWN_TAGS:
                yield f"<{node.tag}>"
                waiting += [] if node.tag in ("br", "hr") else [f"</{node.tag}>"]
            waiting += reversed(list(node.iter(include_text=True)))
