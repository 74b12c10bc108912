"""Printing. Control characters are escaped, so that text from a page cannot send commands to the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.wording import pluralize, printable


def print_stdout(text: str) -> None:
    """Print the data that the user asked for. Characters that stdout cannot encode are escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_stderr(text: str) -> None:
    """Print progress, advice or an error."""
    with ignore_closed_stderr():
        print(printable(text), file=sys.stderr)


def print_warnings(*warnings: str) -> None:
    for warning in warnings:
        print_stderr(f"warning: {warning}")


def print_written(number: int, noun: str, output: str) -> None:
    print_stderr(f"Wrote {pluralize(number, noun)} to {'standard output' if output == '-' else output}")


@contextmanager
def ignore_closed_stderr() -> Iterator[None]:
    """A closed terminal or pipe must not keep a command from finishing its work."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
