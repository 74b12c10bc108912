"""The lines and rows of a list of seeds, whatever its encoding and line ends."""

import csv
import io
import re
import sys
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from typing import IO, Any

from crawler.errors import CrawleryError
from crawler.model.charsets import decode_as
from crawler.parsing.detection import detect

# Each with its line number, from 1.
Line = tuple[int, str]
Row = tuple[int, list[str]]

_START = 64 * 1024
# UTF-32 first, since its mark begins like that of UTF-16.
_BOMS = {
    b"\xff\xfe\0\0": "utf-32le",
    b"\0\0\xfe\xff": "utf-32be",
    b"\xff\xfe": "utf-16le",
    b"\xfe\xff": "utf-16be",
    b"\xef\xbb\xbf": "utf-8",
}
_NOT_LISTS = {
    b"PK\x03\x04": "a spreadsheet or a zip file; save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file; save it as CSV or plain text",
    b"\x1f\x8b": "compressed; unpack it, or pipe it through zcat into --seeds -",
    b"{\\rtf": "rich text; save it as plain text",
    b"%PDF-": "a PDF; save the URLs as plain text",
    b"<?xml": "XML; to crawl a sitemap, give its URL as a seed",
}
# Read as a table, its first and last URLs would be lost or garbled.
_JSON = re.compile(r"""\s*[\[{] *["'{]""")
# First cells that are no comment: a row's number, a name like "#1 Shop", and a spreadsheet's error.
_HASH_CELL = r"""(?:\d+|\d+ [^,;\t|]*(?=.*://)|N/A|[A-Z][A-Z/0]+[!?])"?[,;\t|]"""
# Backticks fence a list that was pasted from Markdown.
_COMMENT = re.compile(rf"""["\s]*(?:#(?!{_HASH_CELL})|//\s|```)""")
# A quote that stays open for longer than this is a stray one.
_MOST_LINES_IN_A_CELL = 50


def read_lines(source: str, name: str) -> Iterator[Line]:
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else open(source, "rb") as file:
            for number, line in enumerate(_decoded(file, name), 1):
                if number == 1 and _JSON.match(line):
                    raise CrawleryError(
                        f"{name} is not a list of URLs: it is JSON; "
                        "pipe it through `jq -r '.[]'` or `jq -r .url` into --seeds -"
                    )
                # macOS writes "é" as two characters, and sites expect one.
                yield number, unicodedata.normalize("NFC", line)
    except OSError as error:
        raise CrawleryError(
            f'cannot read the seeds in "{name}": {error.strerror}; give a text or CSV file of URLs'
        ) from None


def _decoded(file: IO[bytes], name: str) -> Iterator[str]:
    start = file.read(_START)
    for signature, what in _NOT_LISTS.items():
        if start.startswith(signature):
            raise CrawleryError(f"{name} is not a list of URLs: it is {what}")
    bom = next((bom for bom in _BOMS if start.startswith(bom)), b"")
    # The start may end inside a character.
    whole_lines = start if len(start) < _START else start[: start.rfind(b"\n")]
    encoding = _BOMS[bom] if bom else detect(whole_lines, plain="utf-8")
    stream = io.BufferedReader(_Rewound(start[len(bom) :], file))
    if encoding.startswith(("utf-16", "utf-32")):
        yield from io.TextIOWrapper(stream, encoding, "replace")
        return
    if start.count(0) > 10 + start.count(b"\n") and b"\0" in start.rstrip(b"\0"):
        raise CrawleryError(f"{name} is not a list of URLs: it is not text; save it as CSV or plain text")
    for line in io.TextIOWrapper(stream, "latin-1"):
        if line.isascii():
            yield line
        else:
            # A file may be ASCII for longer than its start, or be several files joined.
            raw = line.encode("latin-1")
            yield decode_as(raw, detect(raw) if encoding == "utf-8" else encoding).lstrip("\ufeff")


class _Rewound(io.RawIOBase):
    """A file with its start put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def is_content(line: str) -> bool:
    """False for a comment, and for a line that is blank or has only empty cells."""
    return line[:1].isalnum() or (
        bool(line.strip(' \t\n\0\x1a\xa0\u200b\u3000\ufeff,;|"-')) and not _COMMENT.match(line)
    )


def rows(lines: Iterator[Line], separator: str) -> Iterator[Row]:
    """The rows that have content, without empty cells at their end. With no separator, a line is one cell."""
    put_back: deque[Line] = deque()
    while line := put_back.popleft() if put_back else next(lines, None):
        number, text = line
        if not is_content(text):
            continue
        if not separator:
            yield number, [text.strip()]
            continue
        cells = _quoted_cells(text, separator, put_back, lines) if '"' in text else text.split(separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _quoted_cells(text: str, separator: str, put_back: deque[Line], lines: Iterator[Line]) -> list[str]:
    """Read one CSV row, which may span lines. A stray quote must not swallow the rows after it."""
    borrowed: list[Line] = []

    def following() -> Iterator[str]:
        while line := put_back.popleft() if put_back else next(lines, None):
            borrowed.append(line)
            yield line[1]

    try:
        record = chain([text], islice(following(), _MOST_LINES_IN_A_CELL))
        return next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        put_back.extendleft(reversed(borrowed))
    # Spaces after a closing quote are harmless; a quote that is never closed is plain text.
    cell = re.compile(
        rf'(?:^|(?<=[{separator}])) *(?:"((?:[^"]|"")*+)" *(?=[{separator}]|$)|([^{separator}]*))'
    )
    return [
        quoted.replace('""', '"') or plain.strip().strip('"')
        for quoted, plain in cell.findall(text.rstrip("\n"))
    ]
