"""CSV with a column for each field, safe to open in a spreadsheet."""

import codecs
import csv
import re
from typing import IO

from crawler.export.columns import Number, as_text, distinct_names, parse_item
from crawler.export.source import Source
from crawler.store.text import storable

# Text that a spreadsheet would run as a formula (CSV injection) gets an apostrophe in front. So does such
# text that already starts with apostrophes, so that a reader can always take exactly one away.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@－＝＋＠])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def write(output: IO[bytes], source: Source) -> None:
    fields = list(dict.fromkeys(name for row in source.rows() for name in parse_item(row)))
    writer = csv.writer(codecs.getwriter("utf-8")(output))
    if fields:
        # Without a byte order mark, Excel reads the file in the machine's legacy encoding.
        output.write(codecs.BOM_UTF8)
        writer.writerow(distinct_names(map(_cell, fields)))
    for item in map(parse_item, source.rows()):
        writer.writerow(_cell(item.get(name)) for name in fields)


def _cell(value: object) -> str:
    if value is None:
        return ""
    text = storable(as_text(value))
    if not isinstance(value, Number) and _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return "'" + text
    return text
