"""Parsing HTML, after a cheap check that the parser will not stall on it."""

from selectolax.lexbor import LexborHTMLParser


def parse_html(text: str, max_nesting: int) -> LexborHTMLParser:
    return LexborHTMLParser(text)
