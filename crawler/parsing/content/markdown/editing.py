"""Making and placing nodes in the copy of a region that is about to be converted."""

import re
from functools import cache

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

# These noncharacters enclose the number of a verbatim text.
_TOKEN = re.compile("\ufdd1(\\d+)\ufdd2")


class Verbatim:
    """Texts that are Markdown already, which the converter must not escape."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def token_for(self, text: str) -> str:
        self._texts[number := str(len(self._texts))] = text
        return f"\ufdd1{number}\ufdd2"

    def restore(self, converted: str) -> str:
        return _TOKEN.sub(lambda token: self._texts.get(token[1], ""), converted)


def fragment(markup: str) -> LexborNode:
    """A <body> that holds the markup. Inserting one of its nodes elsewhere inserts a copy."""
    body = LexborHTMLParser(f"<body>{markup}", options=LexborDocumentOptions.WO_EVENTS).body
    assert body
    return body


def element(markup: str) -> LexborNode:
    first = fragment(markup).first_child
    assert first
    return first


@cache
def _separator() -> LexborNode:
    return element("<p></p>")


def unwrap_block(node: LexborNode) -> None:
    """Put what a block holds in its place, apart from the text around it."""
    node.insert_before(_separator())
    node.insert_after(_separator())
    node.unwrap(delete_empty=True)
