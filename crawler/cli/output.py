"""Printing. Control characters are escaped, so that text from a page cannot send commands to the terminal."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from crawler.model.record import Written
from crawler.wording import one_line, pluralize, printable


def print_stdout(text: str) -> None:
    """Print the data that the user asked for. Characters that stdout cannot encode are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(text: str) -> None:
    """Print JSON text. The escapes of `print_stdout` are Python's, and JSON does not allow them all."""
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() == "utf-8"

    def escaped(match: re.Match[str]) -> str:
        character = match[0]
        is_safe = is_utf8 and printable(character) == character and character not in "\u2028\u2029"
        return character if is_safe else json.dumps(character)[1:-1]

    print(re.sub(r"[^\x00-\x7e]", escaped, text))


def print_stderr(text: str) -> None:
    """Print progress, advice or an error."""
    with ignore_closed_stderr():
        print(printable(text), file=sys.stderr)


def print_written(written: Written) -> None:
    amount = pluralize(written.count, written.noun)
    if written.changed is None:
        print_stderr(f"Wrote {amount} to {'standard output' if written.target == '-' else written.target}")
    else:
        start = f"; open {os.path.relpath(written.start)}" if written.start else ""
        print_stderr(f"Mirrored {amount} in {written.target}, {written.changed:,} new or changed{start}")


def table_lines(headings: Sequence[object], rows: Sequence[Sequence[object]]) -> list[str]:
    """Align numbers right and text left. Rich would wrap long rows, which breaks scripts that read them."""
    cells = [
        [f"{cell:,}" if isinstance(cell, int) else one_line(str(cell)) for cell in row]
        for row in (headings, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if isinstance(cell, int) else str.ljust for cell in rows[0]]
    return [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    ]


class _PlainHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        print_stderr(level + record.getMessage())


def print_the_log() -> None:
    """Show our warnings, and the service's remarks on what it is doing."""
    logger = logging.getLogger("crawler")
    logger.handlers, logger.propagate = [_PlainHandler()], False
    logging.getLogger("crawler.service").setLevel(logging.INFO)


@contextmanager
def ignore_closed_stderr() -> Iterator[None]:
    """A closed terminal or pipe must not keep a command from finishing its work."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
