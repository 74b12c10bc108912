"""Dividing a region into passages: the stretches of text that a browser shows as one paragraph."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from crawler.parsing.html.nodes import BLOCKS

# A line break or a button does not end a passage.
_BOUNDARIES = BLOCKS - {"br", "button"}
_WITHOUT_PROSE = frozenset({"script", "style", "svg", "select", "textarea", "iframe", "math"})
_HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_SHORTEST_PROSE = 80


@dataclass(slots=True)
class Passage:
    # The nearest block around it, and the longest of its text nodes.
    block: LexborNode
    longest: LexborNode
    longest_length: int = 0
    # Its text nodes, except for blank ones.
    texts: list[LexborNode] = field(default_factory=list)
    length: int = 0
    link_length: int = 0
    is_kept: bool = False

    @property
    def text(self) -> str:
        return " ".join(node.text_content or "" for node in self.texts).strip()

    @property
    def container(self) -> LexborNode:
        """The element that holds it together with the paragraphs before and after it."""
        return (self.block.parent if self.block.tag == "p" else None) or self.block

    @property
    def is_heading(self) -> bool:
        return self.block.tag in _HEADINGS

    @property
    def is_mostly_links(self) -> bool:
        return self.link_length * 2 > self.length

    @property
    def is_prose(self) -> bool:
        return self.length - self.link_length >= _SHORTEST_PROSE and not self.is_mostly_links


def passages_of(region: LexborNode) -> list[Passage]:
    found: list[Passage] = []
    current: Passage | None = None
    # Each entry has a node, its block, and whether it is in a link. Without a node, it is the end of a block.
    stack: list[tuple[LexborNode | None, LexborNode, bool]] = [(region, region, False)]
    while stack:
        node, block, is_in_link = stack.pop()
        if node is None:
            current = None
        elif (tag := node.tag) == "-text":
            if length := len((node.text_content or "").strip()):
                if current is None:
                    found.append(current := Passage(block, node))
                current.texts.append(node)
                current.length += length
                current.link_length += length if is_in_link else 0
                if length > current.longest_length:
                    current.longest, current.longest_length = node, length
        elif tag not in _WITHOUT_PROSE:
            if tag in _BOUNDARIES:
                current, block = None, node
                stack.append((None, block, False))
            is_in_link = is_in_link or (tag == "a" and "href" in node.attrs)
            stack += [(child, block, is_in_link) for child in node.iter(include_text=True)][::-1]
    return found


def length_of(passages: Iterable[Passage]) -> int:
    return sum(passage.length for passage in passages)


def holders_of(passages: Iterable[Passage]) -> set[int]:
    """The ids of their text nodes, and of all the elements around those."""
    ids: set[int] = set()
    for passage in passages:
        for text in passage.texts:
            node: LexborNode | None = text
            while node is not None and node.mem_id not in ids:
                ids.add(node.mem_id)
                node = node.parent
    return ids
