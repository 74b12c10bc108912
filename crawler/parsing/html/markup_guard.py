"""Parsing HTML, after a cheap check that the parser will not stall on it.

The standard's algorithm is quadratic in places, and a parse cannot be interrupted: 500 kB of
nested <div> takes half a minute, and 37 kB of unclosed <b id=n> takes over a gigabyte. A quick
check, which counts or pairs tags, lets ordinary pages through. The rest go to the slower and more exact
estimate in `markup_cost`.
"""

import re

from selectolax.lexbor import LexborDocumentOptions

from crawler.parsing.html import markup_cost
from crawler.parsing.tag_scan import notable_tags
from crawler.parsing.tree import Tree

# Counting does not pair tags by name, so stray end tags can fool it. With no more tags than this, the
# worst page that gets past it costs the parser about a second.
_MAX_TAGS_FOR_COUNTING = 30_000
# Tags are counted a slice at a time, because bytes.count is far faster than a loop over tags.
_SLICE_BYTES = 8192
# How deep an element may be for `_well_nested` to match it whole.
_PAIRED_LEVELS = 8
_QUOTES_AS_SPACES = bytes.maketrans(b"\"'", b"  ")
_COMMON_VOID_TAGS = b"br|hr|img|input|wbr"


def _well_nested(levels: int) -> bytes:
    """A pattern for an element that is closed by its own end tag, as is every element inside it."""
    attributes = markup_cost.PLAIN_ATTRIBUTES + b"/?"
    content = rb"[^<]++|<(?:%b)%b>" % (_COMMON_VOID_TAGS, attributes)
    if levels > 1:
        content += b"|" + _well_nested(levels - 1)
    # The end tag of a form is ignored after that of another form inside it. A void tag has no end tag, and
    # searching all its later siblings for one would take quadratic time.
    start_tag = rb"<(?!form|(?:%b)\b)(?P<name%d>[a-z][a-z0-9]*+)%b>" % (_COMMON_VOID_TAGS, levels, attributes)
    return rb"%b(?:%b)*+</(?P=name%d)>" % (start_tag, content, levels)


def parse_html(source: str | bytes, max_nesting: int) -> Tree:
    """Parse text, or bytes that are valid UTF-8. Raises PageError if the parser would stall."""
    markup = source.encode(errors="replace") if isinstance(source, str) else source
    notable = notable_tags(markup)
    if not _passes_quick_check(markup, notable.costly, max_nesting):
        markup_cost.check(markup, max_nesting)
    # Mutation events take a third of a parse, and quadratic time on a long <select>.
    tree = Tree(markup, options=LexborDocumentOptions.WO_EVENTS)
    tree.rare_tags = notable.rare
    return tree


def _passes_quick_check(markup: bytes, costly_tags: list[tuple[bytes, bytes]], max_nesting: int) -> bool:
    # This takes half the time of bytes.count, which looks at each byte in turn.
    tags = len(markup) - len(markup.replace(b"<", b""))
    return (
        _max_bytes_copied_per_tag(costly_tags) * tags <= markup_cost.MAX_COPIED_BYTES
        and not _has_tag_with_many_attributes(markup)
        and _is_shallow(markup, tags, max_nesting)
    )


def _is_shallow(markup: bytes, tags: int, max_nesting: int) -> bool:
    if tags <= _MAX_TAGS_FOR_COUNTING:
        return tags <= max_nesting or _estimate_depth(markup) <= max_nesting
    # Only tags outside well-nested elements can add up. Few crawls get here, so the pattern is compiled late.
    depth = _PAIRED_LEVELS + re.sub(_well_nested(_PAIRED_LEVELS), b"", markup).count(b"<")
    return depth <= max_nesting and depth * tags <= markup_cost.MAX_STEPS


def _estimate_depth(markup: bytes) -> int:
    """The most elements open at once, if each start tag opens one and each end tag closes one."""
    depth = deepest = 0
    for start in range(0, len(markup), _SLICE_BYTES):
        tags = markup.count(b"<", start, start + _SLICE_BYTES)
        ends = markup.count(b"</", start, start + _SLICE_BYTES + 1)
        deepest = max(deepest, depth + tags - ends)
        depth = max(0, depth + tags - 2 * ends)
    return deepest


def _has_tag_with_many_attributes(markup: bytes) -> bool:
    """A tag with enough attributes to matter is so long that it leaves a whole slice without a "<"."""
    last_tag = -1
    for start in range(0, len(markup), _SLICE_BYTES):
        last_in_slice = markup.rfind(b"<", start, start + _SLICE_BYTES)
        if last_in_slice < 0 <= last_tag and markup_cost.TAG_WITH_MANY_ATTRIBUTES.match(markup, last_tag):
            return True
        last_tag = last_in_slice
    return False


def _max_bytes_copied_per_tag(costly_tags: list[tuple[bytes, bytes]]) -> int:
    """The most bytes that one tag could make the parser copy, if no costly tag were ever closed."""
    link = others = 0
    for name, attributes in costly_tags:
        if b"<" in attributes:
            # What seems a quoted value may hold real tags, if its quotation mark was only text in a script.
            # Without the marks, the attributes of those tags are counted too.
            others += markup_cost.element_bytes(attributes.translate(_QUOTES_AS_SPACES))
        elif name == b"a":
            # Each link closes the one before it.
            link = max(link, markup_cost.element_bytes(attributes))
        else:
            others += markup_cost.element_bytes(attributes)
    return link + others
