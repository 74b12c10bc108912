"""JSON Lines, and a JSON array. Both have one object on each line."""

import re
from typing import IO

from crawler.export.source import Source
from crawler.store.text import storable_json

# JSON allows these characters unescaped, but a terminal obeys some of them as commands, and some readers
# take others for the end of a line.
_NEEDS_ESCAPE = re.compile("[\x7f-\x9f\u2028\u2029]")


def write_lines(output: IO[bytes], source: Source) -> None:
    for row in source.rows():
        output.write(_as_one_line(row) + b"\n")


def write_array(output: IO[bytes], source: Source) -> None:
    is_first = True
    for row in source.rows():
        output.write((b"[\n" if is_first else b",\n") + _as_one_line(row))
        is_first = False
    output.write(b"[]\n" if is_first else b"\n]\n")


def _as_one_line(row: str) -> bytes:
    if not row.isascii() or "\x7f" in row:
        row = _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", row)
    # JSON escapes the line breaks inside strings, so any that are left are only white space.
    return storable_json(row).replace("\n", " ").replace("\r", " ").encode()
