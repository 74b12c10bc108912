"""Reading a seed list as a stream of numbered lines, and splitting those into cells."""

import csv
import io
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice, tee
from typing import IO

from crawler.errors import CrawleryError
from crawler.model.decoding import decode

# A line of text and a row of cells each come with their line number, counted from 1.
Line = tuple[int, str]
Row = tuple[int, list[str]]

# This is even, so that each piece of a UTF-16 file starts with a whole character.
_READ_BYTES = 64 * 1024
# What any character and a line's end look like in each byte order.
_UTF_16_PATTERNS = {"utf-16le": (rb"(?:..)", rb"[\r\n]\0"), "utf-16be": (rb"(?:..)", rb"\0[\r\n]")}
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


def read_lines(source: str, name: str, max_bytes: int, on_long_line: Callable[[int], None]) -> Iterator[Line]:
    """The lines of a file, or of standard input if `source` is "-". Errors call it `name`.

    A line of more than `max_bytes` is never held in memory. It is reported by its number, and given as blank.
    """
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            number = 0
            for lines in _decoded_blocks(file, name, max_bytes):
                if lines is None:
                    on_long_line(number + 1)
                else:
                    yield from enumerate(lines, number + 1)
                    number += len(lines)
    except OSError as error:
        raise CrawleryError(
            f'cannot read the seeds in "{name}": {error.strerror}; give a text or CSV file of URLs'
        ) from None


def _decoded_blocks(file: IO[bytes], name: str, max_bytes: int) -> Iterator[list[str] | None]:
    """The lines of each block, and None before the end of a line that was too long."""
    start = file.read(_READ_BYTES)
    text, encoding = decode(start)
    if other_format := _other_format(start, text):
        raise CrawleryError(f"{name} is not a list of URLs: it is {other_format}")
    # The first piece may end inside a character, so only its byte order mark is believed.
    encoding = encoding if encoding in _UTF_16_PATTERNS else "utf-8"
    pieces = chain([start], iter(lambda: file.read(_READ_BYTES), b""))
    follows_return = False
    for block in _whole_lines(pieces, encoding, max_bytes):
        if block is None:
            follows_return = False
            yield None
            continue
        # ASCII counts as UTF-8, so a list that has been UTF-8 so far may yet prove to be something else.
        text, encoding = decode(block, None if encoding == "utf-8" else f"text/plain; charset={encoding}")
        # A block may end between the two characters of a Windows line end.
        text = text.removeprefix("\n") if follows_return else text
        follows_return = text.endswith("\r")
        # macOS writes "é" as two characters, but sites expect one.
        yield io.StringIO(unicodedata.normalize("NFC", text), newline="").readlines()


def _whole_lines(pieces: Iterable[bytes], encoding: str, max_bytes: int) -> Iterator[bytes | None]:
    """Regroup the pieces into blocks that end with a line, and so never inside a character."""
    character, line_end = _UTF_16_PATTERNS.get(encoding, (rb".", rb"[\r\n]"))
    first_line = re.compile(rb"%b*?(?=%b)" % (character, line_end), re.DOTALL)
    all_lines = re.compile(rb"%b*%b" % (character, line_end), re.DOTALL)
    unfinished, is_skipping = b"", False
    for piece in pieces:
        has_line_end = b"\n" in piece or b"\r" in piece
        rest_of_line = first_line.match(piece) if has_line_end else None
        length = rest_of_line.end() if rest_of_line else len(piece)
        if not is_skipping and len(unfinished) + length > max_bytes:
            unfinished, is_skipping = b"", True
            yield None
        if is_skipping:
            piece, is_skipping = piece[length:], rest_of_line is None
        if rest_of_line and (lines := all_lines.match(piece)):
            yield unfinished + lines[0]
            unfinished = piece[lines.end() :]
        else:
            unfinished += piece
    if unfinished:
        yield unfinished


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
