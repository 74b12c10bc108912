"""The part of a page that a field is read in, and the elements there that hold a value."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from selectolax.lexbor import LexborNode

from crawler.errors import PageError
from crawler.features.learning.search.values import folded, is_prose, is_url, words
from crawler.parsing.html import nodes
from crawler.parsing.page import Element, Page
from crawler.spiders.spec.fields import Field

_WITHOUT_TEXT = frozenset({"script", "style", "template", "noscript", "svg", "iframe"})
_VALUE_ATTRIBUTES = ("content", "datetime", "value", "title", "alt", "aria-label")
_MAX_HOLDERS = 40
# The time that :nth-of-type takes grows with the square of the number of siblings.
MANY_SIBLINGS = 200
# An element may hold a reworded value if it has this share of the value's words.
_SHARE_OF_WORDS = 0.6


@dataclass(eq=False)
class Scope:
    """A whole page, or one row of it."""

    page: Page
    row: LexborNode | None = None

    def __post_init__(self) -> None:
        self._texts: dict[int, list[tuple[LexborNode, str]]] = {}
        self._values: dict[object, Any] = {}
        self._shown_texts: dict[int, str] = {}

    @cached_property
    def node(self) -> LexborNode:
        root = self.page.tree.root
        assert root and root.parent
        return self.row or root.parent

    @property
    def element(self) -> Page | Element:
        return Element(self.row, self.page) if self.row else self.page

    def rows(self, css: str) -> list["Scope"]:
        return [Scope(self.page, node) for node in self.select(css)]

    def select(self, css: str) -> list[LexborNode]:
        return nodes.find_all(self.node, css)

    def read(self, field: Field) -> Any:
        """None also for a value that would fail the page."""
        if not field.css:
            return self._read(field)
        # Most candidates find the same elements as another, and reading those costs more than finding them.
        key = tuple(node.mem_id for node in self.select(field.css)), replace(field, css=None)
        if key not in self._values:
            self._values[key] = self._read(field)
        return self._values[key]

    def _read(self, field: Field) -> Any:
        try:
            # A file counts by its URL, which is what the result store holds.
            return (replace(field, type="url") if field.type == "file" else field).read(
                self.element, self.page
            )
        except PageError:
            return None

    def text_of(self, node: LexborNode) -> str:
        if node.mem_id not in self._shown_texts:
            self._shown_texts[node.mem_id] = nodes.text_of(node)
        return self._shown_texts[node.mem_id]

    def read_node(self, node: LexborNode, field: Field) -> Any:
        """What the field would give if its selector found only this node."""
        return Scope(self.page, node).read(replace(field, css=None, xpath=None, json_ld=None, is_list=False))

    def text_holders(self, value: object, *, may_differ: bool) -> list[LexborNode]:
        """The elements whose text may have the value: the innermost, each with its two nearest ancestors."""
        needles, needed = _needles(value, may_differ)
        found: dict[int, LexborNode] = {}
        stack = [self.node]
        while stack and len(found) < 3 * _MAX_HOLDERS:
            node = stack.pop()
            inner = [child for child, text in self._children(node) if _count(needles, text) >= needed]
            stack += inner[::-1]
            if not inner and node.is_element_node:
                around = [node, *self.ancestors(node)][:3]
                found |= {one.mem_id: one for one in around if one.tag not in ("html", "head", "body")}
        return list(found.values())

    def attribute_holders(self, value: object) -> list[tuple[LexborNode, str]]:
        """Each element and attribute that has the value."""
        key = repr(float(value)) if isinstance(value, int | float) else folded(str(value))
        return (self._links if is_url(value) else self._attributes).get(key, [])[:_MAX_HOLDERS]

    def ancestors(self, node: LexborNode) -> list[LexborNode]:
        """From the nearest up to the row itself, or up to <html>."""
        found = []
        while node.mem_id != self.node.mem_id and (parent := node.parent) and parent.is_element_node:
            found.append(node := parent)
        return found

    def is_one_of_many(self, node: LexborNode) -> bool:
        return node.parent is not None and any(islice(node.parent.iter(), MANY_SIBLINGS, None))

    def _children(self, node: LexborNode) -> list[tuple[LexborNode, str]]:
        if node.mem_id not in self._texts:
            children = (one for one in node.iter() if one.is_element_node and one.tag not in _WITHOUT_TEXT)
            self._texts[node.mem_id] = [(child, folded(child.text())) for child in children]
        return self._texts[node.mem_id]

    @cached_property
    def _attributes(self) -> dict[str, list[tuple[LexborNode, str]]]:
        found = defaultdict(list)
        for node in self.node.css("*"):
            for name, text in node.attributes.items():
                if text and (name in _VALUE_ATTRIBUTES or name.startswith("data-")):
                    found[folded(text)].append((node, name))
                    if text.replace(".", "", 1).isdecimal() and repr(float(text)) != text:
                        found[repr(float(text))].append((node, name))
        return found

    @cached_property
    def _links(self) -> dict[str, list[tuple[LexborNode, str]]]:
        found = defaultdict(list)
        for name in ("href", "src", "data-src", "content"):
            for node in self.node.css(f"[{name}]"):
                if url := self.page.resolve(node.attrs.sget(name)):
                    found[folded(url)].append((node, name))
        return found


def _needles(value: object, may_differ: bool) -> tuple[list[str], float]:
    """Pieces of text, and how many of them an element must have."""
    if isinstance(value, int | float):
        # Only the last three digits before the decimal mark are sure to be written together.
        return [str(abs(int(value)))[-3:] if abs(value) >= 1 else ""], 1
    if may_differ and is_prose(str(value)):
        pieces = sorted(words(str(value)), key=lambda word: (-len(word), word))[:20]
        return pieces, _SHARE_OF_WORDS * len(pieces)
    return [folded(str(value))], 1


def _count(needles: list[str], text: str) -> int:
    return sum(needle in text for needle in needles) if text else 0
