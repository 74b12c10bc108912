"""Parsing HTML, after a cheap check that the parser will not stall on it.

The standard's algorithm is quadratic in places, and a parse cannot be interrupted: 500 kB of
nested <div> takes half a minute, and 37 kB of unclosed <b id=n> takes over a gigabyte. A quick
check, which only counts tags, lets ordinary pages through. The rest go to the slower and more exact
estimate in `markup_cost`.
"""

import re

from selectolax.lexbor import LexborDocumentOptions

from crawler.parsing.html import markup_cost
from crawler.parsing.tree import Tree

# The quick check does not pair tags by name, so stray end tags can fool it. With no more tags than
# this, the worst page that gets past it costs the parser about a second.
_MAX_TAGS_FOR_QUICK_CHECK = 30_000
# Tags are counted a slice at a time, because bytes.count is far faster than a loop over tags.
_SLICE_BYTES = 8192

# Start tags that may be costly: formatting tags that are not closed soon, long <a> tags, <html> and <body>.
_COSTLY_TAG = re.compile(
    rb"<(?=[abcefhinstu][^p])"
    rb"(a(?=[^>]{200})|b(?:ig|ody)?|code|em|font|html|i|nobr|s(?:mall|trike|trong)?|tt|u)(?=[\s/>])"
    rb"(?![^>]{0,200}+>[^<]*+(?:</?(?:span|a\b)[^<]*+){0,60}+</\1>)(%b)" % markup_cost.ATTRIBUTES
)


def parse_html(source: str | bytes, max_nesting: int) -> Tree:
    """Parse text, or bytes that are valid UTF-8. Raises PageError if the parser would stall."""
    markup = source.encode(errors="replace") if isinstance(source, str) else source
    if not _passes_quick_check(markup, max_nesting):
        markup_cost.check(markup, max_nesting)
    # Mutation events take a third of a parse, and quadratic time on a long <select>.
    return Tree(markup, options=LexborDocumentOptions.WO_EVENTS)


def _passes_quick_check(markup: bytes, max_nesting: int) -> bool:
    tags_per_slice = {
        start: markup.count(b"<", start, start + _SLICE_BYTES)
        for start in range(0, len(markup), _SLICE_BYTES)
    }
    tags = sum(tags_per_slice.values())
    return (
        tags <= _MAX_TAGS_FOR_QUICK_CHECK
        and (tags <= max_nesting or _estimate_depth(markup, tags_per_slice) <= max_nesting)
        and not _has_tag_with_many_attributes(markup, tags_per_slice)
        and _max_bytes_copied_per_tag(markup) * tags <= markup_cost.MAX_COPIED_BYTES
    )


def _estimate_depth(markup: bytes, tags_per_slice: dict[int, int]) -> int:
    """The most elements open at once, if each start tag opens one and each end tag closes one."""
    depth = deepest = 0
    for start, tags in tags_per_slice.items():
        ends = markup.count(b"</", start, start + _SLICE_BYTES + 1)
        deepest = max(deepest, depth + tags - ends)
        depth = max(0, depth + tags - 2 * ends)
    return deepest


def _has_tag_with_many_attributes(markup: bytes, tags_per_slice: dict[int, int]) -> bool:
    """A tag with enough attributes to matter is so long that it leaves a whole slice without a "<"."""
    return any(
        markup_cost.TAG_WITH_MANY_ATTRIBUTES.match(markup, markup.rfind(b"<", 0, start))
        for start, tags in tags_per_slice.items()
        if not tags and tags_per_slice.get(start - _SLICE_BYTES)
    )


def _max_bytes_copied_per_tag(markup: bytes) -> int:
    """The most bytes that one tag could make the parser copy, if no costly tag were ever closed."""
    link = others = 0
    for name, attributes in _COSTLY_TAG.findall(markup.lower()):
        if name == b"a":
            # Each link closes the one before it.
            link = max(link, markup_cost.element_bytes(attributes))
        else:
            others += markup_cost.element_bytes(attributes)
    return link + others
