"""Estimating the time and memory that the HTML parser would spend on a page, without building a tree.

This simulates a simplified form of the HTML Standard's "tree construction", and uses its terms:

- The parser keeps a stack of open elements, and searches it for most tags. So deep nesting takes
  quadratic time.
- Some start tags close an open element, so thousands of unclosed <p>, <li> or <td> are a flat list.
- "Formatting" elements, such as <b> and <font>, are reopened as copies in every later block until
  their end tag comes. So unclosed ones take quadratic memory.
- "Special" elements are blocks and table parts, which a stray end tag inside them cannot close.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, NoReturn

from crawler.errors import PageError
from crawler.options import DEFAULTS
from crawler.parsing.tag_scan import html_spaces
from crawler.reasons import Reason

# Both limits grow with --max-nesting. In one step, which takes a few nanoseconds, the parser looks
# at one open element.
MAX_COPIED_BYTES = 200_000_000
MAX_STEPS = 400_000_000
# Old pages leave thousands of <font> open, so this many formatting tags count as one level.
_FORMATTING_PER_LEVEL = 4

_ATTRIBUTE = html_spaces(rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:[\s]*+=[\s]*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+""")
_ALL_ATTRIBUTES = html_spaces(rb"(?:%b)*+[\s/]*+") % _ATTRIBUTE
_EACH_ATTRIBUTE = re.compile(_ATTRIBUTE)
TAG_WITH_MANY_ATTRIBUTES = re.compile(html_spaces(rb"<[a-zA-Z][^\s/>]*+(?:%b){1000}") % _ATTRIBUTE)
# Only the plainest syntax is accepted, which the parser is sure to read alike. No tag can hide in it.
PLAIN_ATTRIBUTES = html_spaces(
    rb"""(?:[\s]++[^\s<>"'=/]++(?:=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>"']++))?+)*+[\s]*+"""
)


def _closed_content(*names: bytes) -> bytes:
    """A pattern for text mixed with these elements, closed. Each may hold only those named before it."""
    piece = rb"[^<]++"
    for name in names:
        piece += rb"|<%b(?=[^>]{0,200}+>)%b>(?:%b)*+</%b>" % (name, PLAIN_ATTRIBUTES, piece, name)
    return rb"(?:%b)*+" % piece


# A token is a comment, an element whose content is raw text, or a tag. To save time, an element that
# holds only the commonest inline elements is one token too. The quantifiers are possessive, so the
# scan never backtracks and takes linear time.
_TOKEN = re.compile(
    html_spaces(
        rb"<(?:!(?=--).*?(?:--!?>|\Z)"
        # The standard calls these "bogus comments".
        rb"|(?:[!?]|/(?![a-z]))[^>]*+>?"
        rb"|(script|style|textarea|title|xmp|iframe|noembed|noframes)(?=[\s>])(?:[^<]++|<(?!/\1))*+"
        rb"|(/)?([a-z][^\s/>]*+)(%b)>?(?(2)|(%b</\3>)?))"
    )
    % (_ALL_ATTRIBUTES, _closed_content(b"span", b"em", b"code", b"a")),
    re.DOTALL,
)


def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
_VOID = _names("area base basefont bgsound br col embed frame hr image img input keygen link meta param")
_VOID |= _names("source track wbr head")
_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_TABLE_PARTS = _names("caption colgroup tbody td tfoot th thead tr")
_STARTS_SCOPE = _names("applet caption marquee object td template th")
_BLOCKS = _HEADINGS | _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure"
    " footer form header hgroup hr li listing main menu nav ol p pre search section summary table ul"
)
_SPECIAL = _BLOCKS | _TABLE_PARTS | _STARTS_SCOPE | _names("button frameset noscript select")

# Named groups of elements. The parser asks for the innermost open member of a group just as it does
# for a tag name, so the groups' names have brackets, which no tag name has.
_GROUPS = {
    b"<special>": _SPECIAL,
    b"<scope>": _STARTS_SCOPE | {b"table"},
    b"<list>": _SPECIAL - _names("address div p"),
    b"<table>": _names("table template"),
    b"<cell>": _names("td th caption colgroup"),
    b"<rows>": _names("tbody thead tfoot"),
    b"<term>": _names("dd dt"),
    b"<ruby>": _names("rb rp rt"),
    b"<heading>": _HEADINGS,
    b"<foreign>": _names("svg math"),
    b"<any>": frozenset(),
}
# For each start tag, pairs of what it closes and a boundary. An element is not closed if a member
# of the boundary group is open inside it: an <li> in a nested list does not close the outer <li>.
_CLOSES: dict[bytes, list[tuple[bytes, bytes]]] = {
    **{name: [(b"p", b"<scope>")] for name in _BLOCKS},
    **{name: [(b"p", b"<scope>"), (b"<heading>", b"<any>")] for name in _HEADINGS},
    **{name: [(b"<term>", b"<list>"), (b"p", b"<scope>")] for name in _GROUPS[b"<term>"]},
    **{name: [(b"<cell>", b"<table>")] for name in _GROUPS[b"<cell>"]},
    **{
        name: [(b"<cell>", b"<table>"), (b"tr", b"<table>"), (b"<rows>", b"<table>")]
        for name in _GROUPS[b"<rows>"]
    },
    **{name: [(b"<ruby>", b"<any>")] for name in _GROUPS[b"<ruby>"]},
    b"tr": [(b"<cell>", b"<table>"), (b"tr", b"<table>")],
    b"table": [(b"table", b"<scope>"), (b"p", b"<scope>")],
    b"li": [(b"li", b"<list>"), (b"p", b"<scope>")],
    b"option": [(b"option", b"<any>")],
    b"optgroup": [(b"option", b"<any>"), (b"optgroup", b"<any>")],
    b"button": [(b"button", b"<scope>")],
    b"select": [(b"select", b"<scope>")],
}
_CLOSES_ONLY_INSIDE = {b"optgroup": b"select", b"rb": b"ruby", b"rp": b"ruby", b"rt": b"ruby"}


def element_bytes(attributes: bytes) -> int:
    """Roughly the bytes that the parser spends on one element with these attributes."""
    return 200 + 170 * len(_EACH_ATTRIBUTE.findall(attributes)) + len(attributes)


def check(markup: bytes, max_nesting: int) -> None:
    """Raise PageError if the markup nests too deep, or would take too much time or memory."""
    scale = max(1.0, max_nesting / DEFAULTS.max_nesting)
    max_copied, max_steps = MAX_COPIED_BYTES * scale, MAX_STEPS * scale**2
    parser = _SimulatedParser()
    position = 0
    for token in _TOKEN.finditer(markup.lower()):
        if token.start() > position:
            parser.reopen_formatting()
        position = token.end()
        _, is_end, name, attributes, content_and_end_tag = token.groups()
        if not name:
            continue
        # A short tag has too few attributes to matter.
        if len(attributes) > 200 or name in (b"html", b"body"):
            parser.count_attributes(name, attributes)
        if is_end:
            parser.end(name)
        elif name in _SPECIAL or not content_and_end_tag:
            parser.start(name, attributes)
        depth = len(parser.stack)
        if content_and_end_tag:
            parser.reopen_formatting()
            if name in _SPECIAL:
                parser.end(name)
        parser.steps += depth + parser.open_formatting
        if depth + parser.open_formatting // _FORMATTING_PER_LEVEL > max_nesting:
            _refuse(f"the markup nests more than {max_nesting:,} elements deep")
        if parser.copied_bytes > max_copied:
            _refuse(f"unclosed formatting tags would take over {max_copied / 1e6:,.0f} MB to parse")
        if parser.steps > max_steps:
            _refuse("so many unclosed tags or attributes would stall the parser")


def _refuse(why: str) -> NoReturn:
    raise PageError(Reason.MARKUP_TOO_COMPLEX, f"{why}; a higher --max-nesting allows more")


class _Checkpoint(NamedTuple):
    """The parser's state when an element was opened. Closing the element restores it."""

    depth: int
    open_formatting: int
    open_bytes: int


@dataclass(slots=True)
class _FormattingScope:
    """The unclosed formatting tags of the body or of one table cell, which are never copied out of it."""

    # By tag name: the tag with its attributes, its size in bytes, and the state when it was opened.
    unclosed: dict[bytes, list[tuple[bytes, int, _Checkpoint]]] = field(default_factory=dict)
    # How many times each tag is unclosed with the very same attributes.
    identical: dict[bytes, int] = field(default_factory=dict)
    unclosed_bytes: int = 0
    # The part of `unclosed_bytes` that is still open. The rest was cut off by the end of a block.
    open_bytes: int = 0


@lru_cache(maxsize=256)
def _lookup_keys(name: bytes) -> tuple[bytes, ...]:
    """The tag's own name, and the names of its groups."""
    return (name, b"<any>", *(group for group, members in _GROUPS.items() if name in members))


class _SimulatedParser:
    def __init__(self) -> None:
        # Open elements, except formatting ones, which are only counted.
        self.stack: list[tuple[bytes, _Checkpoint]] = []
        self.open_formatting = 0
        # For each tag name and group, the positions of its elements on the stack. -1 means none.
        self.open_depths: defaultdict[bytes, list[int]] = defaultdict(lambda: [-1])
        self.scopes = [_FormattingScope()]
        self.in_form = False
        self.merged_attributes = 0
        self.copied_bytes = 0
        self.steps = 0

    def start(self, name: bytes, attributes: bytes) -> None:
        if name not in _SPECIAL:
            self.reopen_formatting()
        if name in _FORMATTING:
            self._start_formatting(name, attributes)
        elif not self._is_ignored(name):
            if name not in _CLOSES_ONLY_INSIDE or self.open_depths[_CLOSES_ONLY_INSIDE[name]][-1] >= 0:
                for closed, boundary in _CLOSES.get(name, ()):
                    self._close(closed, boundary)
            if name not in _VOID and not (attributes.endswith(b"/") and self._is_foreign(name)):
                self._push(name)

    def end(self, name: bytes) -> None:
        if name in _FORMATTING:
            self._end_formatting(name)
        elif name in _TABLE_PARTS or name in _GROUPS[b"<table>"]:
            self._close(name, b"<table>")
        elif name == b"form":
            # Blocks that were opened inside the form stay open, and a new form may start.
            self.in_form = False
            self._close(b"p", b"<any>")
            self._close(name, b"<special>")
        elif name in _SPECIAL:
            self._close(b"<heading>" if name in _HEADINGS else name, b"<scope>")
        else:
            self._close(name, b"<special>")

    def reopen_formatting(self) -> None:
        scope = self.scopes[-1]
        if scope.open_bytes < scope.unclosed_bytes:
            self.copied_bytes += scope.unclosed_bytes - scope.open_bytes
            scope.open_bytes = scope.unclosed_bytes

    def count_attributes(self, name: bytes, attributes: bytes) -> None:
        """The parser compares each attribute with those before it, and merges all <body> tags into one."""
        count = total = len(_EACH_ATTRIBUTE.findall(attributes))
        if name in (b"html", b"body"):
            total = self.merged_attributes = self.merged_attributes + count
        self.steps += count * total

    def _is_ignored(self, name: bytes) -> bool:
        if name in _TABLE_PARTS:
            return self.open_depths[b"<table>"][-1] < 0
        return name in (b"html", b"body") or (name == b"form" and self.in_form)

    def _is_foreign(self, name: bytes) -> bool:
        """Only in SVG and MathML does "/>" close an element."""
        return name in _GROUPS[b"<foreign>"] or (
            name not in _SPECIAL and self.open_depths[b"<foreign>"][-1] >= 0
        )

    def _checkpoint(self) -> _Checkpoint:
        return _Checkpoint(len(self.stack), self.open_formatting, self.scopes[-1].open_bytes)

    def _push(self, name: bytes) -> None:
        checkpoint = self._checkpoint()
        for key in _lookup_keys(name):
            self.open_depths[key].append(checkpoint.depth)
        self.stack.append((name, checkpoint))
        self.in_form |= name == b"form"
        if name in _STARTS_SCOPE:
            self.scopes.append(_FormattingScope())

    def _close(self, key: bytes, boundary: bytes) -> None:
        depth = self.open_depths[key][-1]
        if depth >= 0 and depth >= self.open_depths[boundary][-1]:
            self._roll_back(self.stack[depth][1])

    def _roll_back(self, checkpoint: _Checkpoint) -> None:
        while len(self.stack) > checkpoint.depth:
            name, _ = self.stack.pop()
            for key in _lookup_keys(name):
                self.open_depths[key].pop()
            if name in _STARTS_SCOPE:
                self.scopes.pop()
        self.open_formatting = min(self.open_formatting, checkpoint.open_formatting)
        self.scopes[-1].open_bytes = min(self.scopes[-1].open_bytes, checkpoint.open_bytes)

    def _start_formatting(self, name: bytes, attributes: bytes) -> None:
        if name in (b"a", b"nobr"):
            self._end_formatting(name)
            self.reopen_formatting()
        scope, tag = self.scopes[-1], name + attributes
        scope.identical[tag] = scope.identical.get(tag, 0) + 1
        # At most three identical tags are ever reopened (the standard's "Noah's Ark" clause).
        size = element_bytes(attributes) if scope.identical[tag] <= 3 else 0
        scope.unclosed.setdefault(name, []).append((tag, size, self._checkpoint()))
        scope.unclosed_bytes += size
        scope.open_bytes += size
        self.open_formatting += 1
        # To find identical tags, the parser compares this one with each unclosed tag, at about ten
        # steps for each.
        self.steps += scope.unclosed_bytes // 40

    def _end_formatting(self, name: bytes) -> None:
        scope = self.scopes[-1]
        if not scope.unclosed.get(name):
            return
        tag, size, checkpoint = scope.unclosed[name].pop()
        scope.identical[tag] -= 1
        scope.unclosed_bytes -= size
        if self.open_depths[b"<special>"][-1] < checkpoint.depth:
            self._roll_back(checkpoint)
        else:
            # A block was opened inside the element. The block stays open, and gets a copy of the tag.
            self.copied_bytes += size
            self.open_formatting = max(0, self.open_formatting - 1)
            scope.open_bytes = max(0, scope.open_bytes - size)
