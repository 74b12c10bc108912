"""JSON: one array, with an object on each line."""

from typing import IO

from crawler.export.json_lines import as_one_line
from crawler.export.source import Source


def write(output: IO[bytes], source: Source) -> None:
    is_first = True
    for row in source.rows():
        output.write((b"[\n" if is_first else b",\n") + as_one_line(row))
        is_first = False
    output.write(b"[]\n" if is_first else b"\n]\n")
