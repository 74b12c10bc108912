"""Reading a seed list as a stream of numbered lines, and splitting those into cells."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice, tee
from typing import IO

from crawler.errors import CrawleryError
from crawler.model.decoding import decode

# A line of text and a row of cells each come with their line number, counted from 1.
Line = tuple[int, str]
Row = tuple[int, list[str]]

_BLOCK_BYTES = 64 * 1024
# A quote that stays open for longer than this is a stray one.
_MAX_LINES_IN_A_CELL = 50
# How other kinds of file begin, and what to tell the user about each.
_OTHER_FORMATS = {
    rb"PK\x03\x04": "a spreadsheet or a zip file; save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or plain text",
    rb"\x1f\x8b": "compressed; unpack it, or pipe it through zcat into --seeds -",
    rb"\{\\rtf": "rich text; save it as plain text",
    rb"%PDF-": "a PDF; save the URLs as plain text",
    rb"<\?xml": "XML; to crawl a sitemap, give its URL as a seed",
}
_JSON = re.compile(r"""\s*[\[{] *["'{]""")
# These first cells are not comments: a row number, a name like "#1 Shop", and a spreadsheet's "#N/A".
_CELL_AFTER_HASH = r"""(?:\d+|\d+ [^,;\t|]*(?=.*://)|N/A|[A-Z][A-Z/0]+[!?])"?[,;\t|]"""
_COMMENT = re.compile(rf"""["\s]*(?:#(?!{_CELL_AFTER_HASH})|//\s|```)""")
_PADDING = " \t\r\n\x00\x1a\xa0\u200b\u200e\u200f\u202a\u202c\u2060\u3000\ufeff"
# A URL in a spreadsheet formula, a Markdown link, angle brackets or quotes.
_WRAPPED = re.compile(
    r"""=HYPERLINK\("([^"]+)".*|\[[^\]]*\]\((\S+)\)|<([^<>]+)>"""
    r"""|=?"([^"]+)"|'([^']+)'?|[“‘„]([^”’“]+)[”’“]""",
    re.IGNORECASE,
)


def read_lines(source: str, name: str) -> Iterator[Line]:
    """The lines of a file, or of standard input if `source` is "-". Errors call it `name`."""
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            yield from enumerate(_decoded_lines(file, name), 1)
    except OSError as error:
        raise CrawleryError(
            f'cannot read the seeds in "{name}": {error.strerror}; give a text or CSV file of URLs'
        ) from None


def _decoded_lines(file: IO[bytes], name: str) -> Iterator[str]:
    encoding = unfinished = ""
    while block := _read_block(file):
        is_start = not encoding
        # ASCII counts as UTF-8, so a list that has been UTF-8 so far may yet prove to be something else.
        text, encoding = decode(block, None if encoding == "utf-8" else f"text/plain; charset={encoding}")
        if is_start and (other_format := _other_format(block, text)):
            raise CrawleryError(f"{name} is not a list of URLs: it is {other_format}")
        # macOS writes "é" as two characters, but sites expect one.
        text = unicodedata.normalize("NFC", unfinished + text)
        *lines, unfinished = io.StringIO(text, newline="").readlines() or [""]
        yield from lines
    if unfinished:
        yield unfinished


def _read_block(file: IO[bytes]) -> bytes:
    block = bytearray(file.read(_BLOCK_BYTES))
    # A block must not end inside a character. Reading pairs keeps UTF-16 aligned, and in other
    # encodings a byte below "0" is always a whole character.
    while block and block[-1] >= ord("0") and (pair := file.read(2)):
        block += pair
    return bytes(block)


def _other_format(start: bytes, text: str) -> str | None:
    for signature, description in _OTHER_FORMATS.items():
        if re.match(signature, start):
            return description
    if _JSON.match(text):
        return "JSON; pipe it through `jq -r '.[]'` or `jq -r .url` into --seeds -"
    if text.rstrip("\0").count("\0") > 10 + text.count("\n"):
        return "not text in a known encoding; save it as CSV or plain text, in UTF-8"
    return None


def split_rows(lines: Iterable[Line], separator: str) -> Iterator[Row]:
    """The rows that are neither blank nor comments. With no separator, each line is one cell."""
    lines = iter(lines)
    padding_after_quote = re.compile(rf'" +(?=[{separator}\r\n]|$)')
    while line := next(lines, None):
        number, text = line
        if not text[0].isalnum() and (not text.strip(_PADDING + ',;|"-') or _COMMENT.match(text)):
            continue
        if not separator:
            yield number, [text.strip(_PADDING)]
            continue
        cells = text.split(separator)
        if '"' in text:
            # A quoted cell may span lines. The reader works on a copy of the stream, so that a stray
            # quote does not swallow the rows after it.
            lines, copy = tee(lines)
            following = (later for _, later in islice(copy, _MAX_LINES_IN_A_CELL))
            unpadded = padding_after_quote.sub('"', text)
            reader = csv.reader(
                chain([unpadded], following), delimiter=separator, skipinitialspace=True, strict=True
            )
            try:
                cells = next(reader)
            except csv.Error:
                cells = [cell.strip(_PADDING + '"') for cell in cells]
            else:
                for _ in range(reader.line_num - 1):
                    next(lines)
        cells = list(map(unwrap, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def unwrap(cell: str) -> str:
    """A cell without the padding, quotes, brackets or spreadsheet formula around its content."""
    cell = cell.strip(_PADDING)
    if not cell[:1].isalnum() and (wrapped := _WRAPPED.fullmatch(cell)):
        return "".join(wrapped.groups("")).strip(_PADDING)
    return cell
