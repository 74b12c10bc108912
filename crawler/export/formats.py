"""The file formats of exports. To add one, put its writer in a new file and add a line to FORMATS."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from crawler.export import csv_file, json_file, parquet_file, sqlite_file, warc_file, xlsx_file
from crawler.export.source import Source

Writer = Callable[[IO[bytes], Source], None]


@dataclass(frozen=True)
class Format:
    """Most formats need only `write`. The exporter opens the output, and counts what is written."""

    write: Writer
    # Whether the file holds the archived responses instead of rows.
    holds_responses: bool = False
    # Raises CrawleryError if a package that the writer needs is missing.
    check_installed: Callable[[], None] = lambda: None
    # Raises OSError if the file at this path must not be replaced.
    check_replaceable: Callable[[Path], None] = lambda path: None
    # Runs when the new file is complete, just before it replaces the one at this path.
    before_replace: Callable[[Path], None] = lambda path: None


def gzipped(write: Writer) -> Writer:
    def write_gzip(output: IO[bytes], source: Source) -> None:
        # The header gets no file name and no time, so that the same rows give the same bytes.
        with gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=output, mtime=0) as compressed:
            write(cast(IO[bytes], compressed), source)

    return write_gzip


# The end of an output's name chooses its format. A folder has no extension: see folder.py.
FORMATS = {
    ".jsonl": Format(json_file.write_lines),
    ".jsonl.gz": Format(gzipped(json_file.write_lines)),
    ".json": Format(json_file.write_array),
    ".json.gz": Format(gzipped(json_file.write_array)),
    ".csv": Format(csv_file.write),
    ".csv.gz": Format(gzipped(csv_file.write)),
    ".xlsx": Format(xlsx_file.write),
    ".parquet": Format(parquet_file.write, check_installed=parquet_file.check_installed),
    ".sqlite": Format(
        sqlite_file.write,
        check_replaceable=sqlite_file.check_replaceable,
        before_replace=sqlite_file.remove_journals,
    ),
    ".warc": Format(warc_file.write, holds_responses=True),
    ".warc.gz": Format(partial(warc_file.write, compress=True), holds_responses=True),
}
