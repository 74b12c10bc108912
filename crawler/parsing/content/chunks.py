"""Splitting Markdown by its headings into chunks of a size, for search and language models."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import NamedTuple

from markdown_it import MarkdownIt

_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable("table")
# Only headings need their inline markup parsed, and that is the slow part.
_BLOCK_PARSER = (
    MarkdownIt("commonmark", {"html": False, "maxNesting": 100})
    .enable("table")
    .disable(["inline", "text_join"])
)

_WORD = re.compile(r"(?:\[[^\[\]]{0,300}\]\([^()]{0,2000}\)|`[^`]{1,300}`|\S)+\s*|\s+")


class Chunk(NamedTuple):
    id: str
    # The headings that it stands under, the outermost first.
    headings: list[str]
    content: str


class _Piece(NamedTuple):
    """Text that is never split."""

    text: str
    # What stands between it and the piece before, and what it needs in front of it to begin a chunk.
    separator: str = "\n"
    table_header: str = ""


@dataclass
class _Section:
    headings: list[str]
    # Each is a paragraph, a list, a table or the like.
    blocks: list[list[_Piece]] = field(default_factory=list)
    # How many of the first blocks are headings. One with nothing under it goes with the next.
    heading_count: int = 0


def chunks_of(markdown: str, url: str, size: int) -> Iterator[Chunk]:
    """An id comes from the URL, the headings and the place under those, so it outlasts other edits."""
    places = Counter[tuple[str, ...]]()
    for section in _sections(markdown, size):
        for content in _packed(section, size):
            places[path := tuple(section.headings)] += 1
            id = blake2b(ascii((url, path, places[path])).encode(), digest_size=10).hexdigest()
            yield Chunk(id, section.headings, content)


def _sections(markdown: str, size: int) -> list[_Section]:
    lines, tokens = (
        markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n"),
        _BLOCK_PARSER.parse(markdown),
    )
    # By its first line: the end of each code block, and of each table's header with its first row.
    whole = {one.map[0]: one.map[1] for one in tokens if one.type in ("fence", "code_block") and one.map}
    # By line: the header of the table that has this row.
    headers: dict[int, str] = {}
    for start, end in (one.map for one in tokens if one.type == "table_open" and one.map):
        whole[start] = min(start + 3, end)
        headers |= dict.fromkeys(range(start + 3, end), "\n".join([*lines[start : start + 2], ""]))
    starts = [(one.map[0], index) for index, one in enumerate(tokens) if one.level == 0 and one.map]
    sections, path = [_Section([])], dict[str, str]()
    for (start, index), (end, _) in zip(starts, [*starts[1:], (len(lines), 0)], strict=False):
        if (token := tokens[index]).type == "heading_open":
            path = {tag: text for tag, text in path.items() if tag < token.tag}
            path[token.tag] = _plain(tokens[index + 1].content)
            if len(sections[-1].blocks) > sections[-1].heading_count:
                sections.append(_Section([]))
            sections[-1].headings = list(path.values())
            sections[-1].heading_count += 1
        pieces = list(_pieces(lines, range(start, end), whole, headers, size))
        sections[-1].blocks.append([pieces[0]._replace(separator="\n\n"), *pieces[1:]] if pieces else [])
    return sections


def _plain(heading: str) -> str:
    parts = _PARSER.parseInline(heading)[0].children or ()
    return "".join(one.content for one in parts if one.type in ("text", "code_inline")).strip()


def _pieces(
    lines: list[str], span: range, whole: dict[int, int], headers: dict[int, str], size: int
) -> Iterator[_Piece]:
    number, separator = span.start, "\n"
    while number < span.stop:
        line, end = lines[number], whole.get(number, number + 1)
        if number in whole or number in headers or 0 < len(line) <= size // 2:
            yield _Piece("\n".join(lines[number:end]), separator, headers.get(number, ""))
        elif line:
            # Pieces of half the size leave room for the headings before them.
            parts = _wrapped(line, size // 2, size)
            yield from (_Piece(part, "" if index else separator) for index, part in enumerate(parts))
        number, separator = end, "\n" if line else "\n\n"


def _wrapped(line: str, width: int, size: int) -> Iterator[str]:
    """Parts that end between words. A link or a piece of code is cut only if no chunk could hold it."""
    part = ""
    for word in _WORD.findall(line):
        if part and len(part) + len(word) > width:
            yield part
            part = ""
        whole_chunks = range(0, len(word) - size, size)
        yield from (word[start : start + size] for start in whole_chunks)
        part += word[len(whole_chunks) * size :]
    yield part


def _packed(section: _Section, size: int) -> Iterator[str]:
    """A chunk ends between two blocks, unless one block is too long for a chunk of its own."""
    text = ""
    for index, block in enumerate(section.blocks):
        length = sum(len(piece.separator) + len(piece.text) for piece in block)
        # Headings stay with the start of their text.
        if index > section.heading_count and text and len(text) + length > size:
            yield text.strip()
            text = ""
        for piece in block:
            if text.strip() and len(text) + len(piece.separator) + len(piece.text) > size:
                yield text.strip()
                text = ""
            text += (piece.separator if text else piece.table_header) + piece.text
    if text.strip():
        yield text.strip()
