"""What a page would cost the HTML parser, found by following its tags without building a tree.

This is a sketch of the standard's tree construction. It knows which tags close others, so that
thousands of unclosed <p>, <li> or <td> count as what they are: a flat list.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, NoReturn

from crawler.errors import PageError
from crawler.options import DEFAULTS
from crawler.reasons import Reason

# These grow with --max-nesting. A step is one look at an open element: a few nanoseconds.
MOST_COPIED_BYTES = 200_000_000
_MOST_STEPS = 400_000_000
# Old pages leave thousands of <font> open, so this many formatting tags count as one level.
_FORMATTING_PER_LEVEL = 4

_ATTRIBUTE = rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))?+"""
_EACH_ATTRIBUTE = re.compile(_ATTRIBUTE)
ATTRIBUTES = rb"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?|[^\s>]*+))*+"""
CROWDED_TAG = re.compile(rb"<[a-zA-Z][^\s/>]*+(?:%b){1000}" % _ATTRIBUTE)


def _closed_content(*names: bytes) -> bytes:
    """A pattern for text and these elements, each closed and holding only those named before it."""
    piece = rb"[^<]++"
    for name in names:
        piece += rb"|<%b(?: [^>]{0,200}+)?>(?:%b)*+</%b>" % (name, piece, name)
    return rb"(?:%b)*+" % piece


# An element with only the commonest inline content is one token, which spares most turns of the
# loop. No branch fails once it has begun, so the scan is linear.
_TOKEN = re.compile(
    rb"<(?:!(?=--).*?(?:--!?>|\Z)"
    rb"|(script|style|textarea|title|xmp|iframe|noembed|noframes)(?=[\s>])(?:[^<]++|<(?!/\1))*+"
    rb"|(/)?([a-z][^\s/>]*+)(%b)>?(?(2)|(%b</\3>)?))"
    % (ATTRIBUTES, _closed_content(b"span", b"em", b"code", b"a")),
    re.DOTALL,
)


def _names(text: str) -> frozenset[bytes]:
    return frozenset(text.encode().split())


_FORMATTING = _names("a b big code em font i nobr s small strike strong tt u")
_VOID = _names("area base basefont bgsound br col embed frame hr image img input keygen link meta param")
_VOID |= _names("source track wbr head")
_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_TABLE_PARTS = _names("caption colgroup tbody td tfoot th thead tr")
_CELLS = _names("applet caption marquee object td template th")
_BLOCKS = _HEADINGS | _names(
    "address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption figure"
    " footer form header hgroup hr li listing main menu nav ol p pre search section summary table ul"
)
_SPECIAL = _BLOCKS | _TABLE_PARTS | _CELLS | _names("button frameset noscript select")

# Sets of elements whose innermost open member is looked up, under names that no tag can have.
_GROUPS = {
    b" special": _SPECIAL,
    b" scope": _CELLS | {b"table"},
    b" list": _SPECIAL - _names("address div p"),
    b" table": _names("table template"),
    b" cell": _names("td th caption colgroup"),
    b" rows": _names("tbody thead tfoot"),
    b" term": _names("dd dt"),
    b" ruby": _names("rb rp rt"),
    b" heading": _HEADINGS,
    b" foreign": _names("svg math"),
    b" any": frozenset(),
}
# What a start tag closes, each with the group of elements that shields it.
_CLOSES: dict[bytes, list[tuple[bytes, bytes]]] = {
    **{name: [(b"p", b" scope")] for name in _BLOCKS},
    **{name: [(b"p", b" scope"), (b" heading", b" any")] for name in _HEADINGS},
    **{name: [(b" term", b" list"), (b"p", b" scope")] for name in _GROUPS[b" term"]},
    **{name: [(b" cell", b" table")] for name in _GROUPS[b" cell"]},
    **{
        name: [(b" cell", b" table"), (b"tr", b" table"), (b" rows", b" table")] for name in _GROUPS[b" rows"]
    },
    **{name: [(b" ruby", b" any")] for name in _GROUPS[b" ruby"]},
    b"tr": [(b" cell", b" table"), (b"tr", b" table")],
    b"table": [(b"table", b" scope"), (b"p", b" scope")],
    b"li": [(b"li", b" list"), (b"p", b" scope")],
    b"option": [(b"option", b" any")],
    b"optgroup": [(b"option", b" any"), (b"optgroup", b" any")],
    b"button": [(b"button", b" scope")],
    b"select": [(b"select", b" scope")],
}
_CLOSES_ONLY_IN = {b"optgroup": b"select", b"rb": b"ruby", b"rp": b"ruby", b"rt": b"ruby"}


def weight(attributes: bytes) -> int:
    """Roughly the bytes that the parser spends on one element with these attributes."""
    return 200 + 170 * len(_EACH_ATTRIBUTE.findall(attributes)) + len(attributes)


def check(markup: bytes, max_nesting: int) -> None:
    """Raise PageError if the markup nests too deep, or would take too much time or memory."""
    scale = max(1.0, max_nesting / DEFAULTS.max_nesting)
    most_copied, most_steps = MOST_COPIED_BYTES * scale, _MOST_STEPS * scale**2
    parser = _Parser()
    position = 0
    for token in _TOKEN.finditer(markup.lower()):
        if token.start() > position:
            parser.reopen_formatting()
        position = token.end()
        _, is_end, name, attributes, text_and_end = token.groups()
        if not name:
            continue
        if len(attributes) > 200 or name in (b"html", b"body"):
            parser.count_attributes(name, attributes)
        if is_end:
            parser.end(name)
        elif name in _SPECIAL or not text_and_end:
            parser.start(name, attributes)
        depth = len(parser.stack)
        if text_and_end:
            parser.reopen_formatting()
            if name in _SPECIAL:
                parser.end(name)
        parser.steps += depth + parser.formatting
        if depth + parser.formatting // _FORMATTING_PER_LEVEL > max_nesting:
            _refuse(f"the markup nests more than {max_nesting:,} elements deep")
        if parser.copied > most_copied:
            _refuse(f"unclosed formatting tags would take over {most_copied / 1e6:,.0f} MB to parse")
        if parser.steps > most_steps:
            _refuse("so many unclosed tags or attributes would stall the parser")


def _refuse(why: str) -> NoReturn:
    raise PageError(Reason.MARKUP_TOO_COMPLEX, f"{why}; a higher --max-nesting allows more")


class _Mark(NamedTuple):
    """How things stood when an element opened, which is what closing it returns to."""

    depth: int
    formatting: int
    open_weight: int


@dataclass(slots=True)
class _Cell:
    """The unclosed formatting tags of the body or of one table cell.

    Those that a block's end cut short are opened again, as copies, in every block that follows.
    """

    unclosed: dict[bytes, list[tuple[bytes, int, _Mark]]] = field(default_factory=dict)
    alike: dict[bytes, int] = field(default_factory=dict)
    weight: int = 0
    open_weight: int = 0


@lru_cache(maxsize=256)
def _keys(name: bytes) -> tuple[bytes, ...]:
    return (name, b" any", *(group for group, members in _GROUPS.items() if name in members))


class _Parser:
    def __init__(self) -> None:
        # Open elements, except formatting ones, which are only counted.
        self.stack: list[tuple[bytes, _Mark]] = []
        self.formatting = 0
        # For each name and group, where its open elements are on the stack.
        self.places: defaultdict[bytes, list[int]] = defaultdict(lambda: [-1])
        self.cells = [_Cell()]
        self.in_form = False
        self.merged_attributes = 0
        self.copied = 0
        self.steps = 0

    def start(self, name: bytes, attributes: bytes) -> None:
        if name not in _SPECIAL:
            self.reopen_formatting()
        if name in _FORMATTING:
            self._start_formatting(name, attributes)
        elif not self._is_ignored(name):
            if name not in _CLOSES_ONLY_IN or self.places[_CLOSES_ONLY_IN[name]][-1] >= 0:
                for closed, shield in _CLOSES.get(name, ()):
                    self._close(closed, shield)
            if name not in _VOID and not (attributes.endswith(b"/") and self._is_foreign(name)):
                self._push(name)

    def end(self, name: bytes) -> None:
        if name in _FORMATTING:
            self._end_formatting(name)
        elif name in _TABLE_PARTS or name in _GROUPS[b" table"]:
            self._close(name, b" table")
        elif name == b"form":
            # Blocks that were opened inside it stay open, and a new form may start.
            self.in_form = False
            self._close(b"p", b" any")
            self._close(name, b" special")
        elif name in _SPECIAL:
            self._close(b" heading" if name in _HEADINGS else name, b" scope")
        else:
            self._close(name, b" special")

    def reopen_formatting(self) -> None:
        cell = self.cells[-1]
        if cell.open_weight < cell.weight:
            self.copied += cell.weight - cell.open_weight
            cell.open_weight = cell.weight

    def count_attributes(self, name: bytes, attributes: bytes) -> None:
        """Each attribute is compared with those before it, and every <body> adds to the first."""
        count = total = len(_EACH_ATTRIBUTE.findall(attributes))
        if name in (b"html", b"body"):
            total = self.merged_attributes = self.merged_attributes + count
        self.steps += count * total

    def _is_ignored(self, name: bytes) -> bool:
        if name in _TABLE_PARTS:
            return self.places[b" table"][-1] < 0
        return name in (b"html", b"body") or (name == b"form" and self.in_form)

    def _is_foreign(self, name: bytes) -> bool:
        """Only in SVG and MathML does "/>" close an element."""
        return name in _GROUPS[b" foreign"] or (name not in _SPECIAL and self.places[b" foreign"][-1] >= 0)

    def _mark(self) -> _Mark:
        return _Mark(len(self.stack), self.formatting, self.cells[-1].open_weight)

    def _push(self, name: bytes) -> None:
        mark = self._mark()
        for key in _keys(name):
            self.places[key].append(mark.depth)
        self.stack.append((name, mark))
        self.in_form |= name == b"form"
        if name in _CELLS:
            self.cells.append(_Cell())

    def _close(self, key: bytes, shield: bytes) -> None:
        place = self.places[key][-1]
        if place >= 0 and place >= self.places[shield][-1]:
            self._return_to(self.stack[place][1])

    def _return_to(self, mark: _Mark) -> None:
        while len(self.stack) > mark.depth:
            name, _ = self.stack.pop()
            for key in _keys(name):
                self.places[key].pop()
            if name in _CELLS:
                self.cells.pop()
        self.formatting = min(self.formatting, mark.formatting)
        self.cells[-1].open_weight = min(self.cells[-1].open_weight, mark.open_weight)

    def _start_formatting(self, name: bytes, attributes: bytes) -> None:
        if name in (b"a", b"nobr"):
            self._end_formatting(name)
            self.reopen_formatting()
        cell, tag = self.cells[-1], name + attributes
        cell.alike[tag] = cell.alike.get(tag, 0) + 1
        # Of identical tags only three are ever opened again (the standard's "Noah's Ark" clause).
        size = weight(attributes) if cell.alike[tag] <= 3 else 0
        cell.unclosed.setdefault(name, []).append((tag, size, self._mark()))
        cell.weight += size
        cell.open_weight += size
        self.formatting += 1
        # To find those, the parser compares the tag with each unclosed one: some ten steps apiece.
        self.steps += cell.weight // 40

    def _end_formatting(self, name: bytes) -> None:
        cell = self.cells[-1]
        if not cell.unclosed.get(name):
            return
        tag, size, mark = cell.unclosed[name].pop()
        cell.alike[tag] -= 1
        cell.weight -= size
        if self.places[b" special"][-1] < mark.depth:
            self._return_to(mark)
        else:
            # A block was opened inside it. That stays open, with a copy of the tag.
            self.copied += size
            self.formatting = max(0, self.formatting - 1)
            cell.open_weight = max(0, cell.open_weight - size)
