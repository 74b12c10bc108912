"""JSON Lines, JSON and CSV."""

import codecs
import csv
import re
from typing import IO

from crawler.export.columns import Number, Rows, as_text, distinct_names, parse_item
from crawler.store.text import storable, storable_json

# JSON allows these raw, but a terminal takes some for commands, and some readers for the end of a line.
_UNRULY = re.compile("[\x7f-\x9f\u2028\u2029]")
# What a spreadsheet would run. Apostrophes already there count too, so that the guard can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@－＝＋＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def write_json_lines(output: IO[bytes], rows: Rows) -> int:
    count = 0
    for row in rows():
        output.write(_one_line(row) + b"\n")
        count += 1
    return count


def write_json(output: IO[bytes], rows: Rows) -> int:
    count = 0
    for row in rows():
        output.write((b",\n" if count else b"[\n") + _one_line(row))
        count += 1
    output.write(b"\n]\n" if count else b"[]\n")
    return count


def _one_line(row: str) -> bytes:
    if not row.isascii() or "\x7f" in row:
        row = _UNRULY.sub(lambda found: f"\\u{ord(found[0]):04x}", row)
    # A raw line break in JSON can only be space between values.
    return storable_json(row).replace("\n", " ").replace("\r", " ").encode()


def write_csv(output: IO[bytes], rows: Rows) -> int:
    fields = list(dict.fromkeys(name for row in rows() for name in parse_item(row)))
    writer = csv.writer(codecs.getwriter("utf-8")(output))
    if fields:
        # Without this mark, Excel reads the file in the machine's legacy encoding.
        output.write(codecs.BOM_UTF8)
        writer.writerow(distinct_names(map(_cell, fields)))
    count = 0
    for row in rows():
        writer.writerow(map(_cell, map(parse_item(row).get, fields)))
        count += 1
    return count


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = storable(as_text(value))
    if not isinstance(value, Number) and _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return "'" + text
    return text
