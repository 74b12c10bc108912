"""Printing. Control characters are escaped, so that text from a page cannot send commands to the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.wording import pluralize, printable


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
