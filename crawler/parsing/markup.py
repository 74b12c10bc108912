"""Parsing HTML, after a cheap check that the parser will not stall on it.

The standard's algorithm is quadratic in places, and a parse cannot be interrupted: 500 kB of
nested <div> takes half a minute, and 37 kB of unclosed <b id=n> takes over a gigabyte. A glance
clears ordinary pages. Only the rest are walked tag by tag, in `nesting`.
"""

import re

from selectolax.lexbor import LexborDocumentOptions

from crawler.parsing import nesting
from crawler.parsing.tree import Tree

# The glance does not pair tags by name, so stray end tags can fool it. With no more tags than
# this, the worst that gets past costs the parser about a second.
_MOST_TAGS_AT_A_GLANCE = 30_000
_SLICE = 8192

# Start tags that may be costly: formatting tags not closed at once, long links, <html> and <body>.
_SUSPECT = re.compile(
    rb"<(?=[abcefhinstu][^p])"
    rb"(a(?=[^>]{200})|b(?:ig|ody)?|code|em|font|html|i|nobr|s(?:mall|trike|trong)?|tt|u)(?=[\s/>])"
    rb"(?![^>]{0,200}+>[^<]*+(?:</?(?:span|a\b)[^<]*+){0,60}+</\1>)(%b)" % nesting.ATTRIBUTES
)


def parse_html(source: str | bytes, max_nesting: int) -> Tree:
    """The tree of text or valid UTF-8. Raises PageError if the parser would stall."""
    markup = source.encode(errors="replace") if isinstance(source, str) else source
    if not _is_plainly_cheap(markup, max_nesting):
        nesting.check(markup, max_nesting)
    # Mutation events take a third of a parse, and quadratic time on a long <select>.
    return Tree(markup, options=LexborDocumentOptions.WO_EVENTS)


def _is_plainly_cheap(markup: bytes, max_nesting: int) -> bool:
    counts = {start: markup.count(b"<", start, start + _SLICE) for start in range(0, len(markup), _SLICE)}
    tags = sum(counts.values())
    return (
        tags <= _MOST_TAGS_AT_A_GLANCE
        and (tags <= max_nesting or _deepest(markup, counts) <= max_nesting)
        and not _has_crowded_tag(markup, counts)
        and _heaviest_copy(markup) * tags <= nesting.MOST_COPIED_BYTES
    )


def _deepest(markup: bytes, counts: dict[int, int]) -> int:
    """The most elements open at once, if each start tag opens one and each end tag closes one."""
    depth = deepest = 0
    for start, tags in counts.items():
        ends = markup.count(b"</", start, start + _SLICE + 1)
        deepest = max(deepest, depth + tags - ends)
        depth = max(0, depth + tags - 2 * ends)
    return deepest


def _has_crowded_tag(markup: bytes, counts: dict[int, int]) -> bool:
    """A tag with enough attributes to matter fills the slice after the one where it starts."""
    return any(
        nesting.CROWDED_TAG.match(markup, markup.rfind(b"<", 0, start))
        for start, tags in counts.items()
        if not tags and counts.get(start - _SLICE)
    )


def _heaviest_copy(markup: bytes) -> int:
    """The most bytes that one tag could make the parser copy, were no suspect ever closed."""
    link = others = 0
    for name, attributes in _SUSPECT.findall(markup.lower()):
        if name == b"a":
            # Each link closes the one before it.
            link = max(link, nesting.weight(attributes))
        else:
            others += nesting.weight(attributes)
    return link + others
