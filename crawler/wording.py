"""Formats numbers and text for people to read, in the terminal, in logs and in the HTML report."""

import re
from collections.abc import Mapping

# Control characters, bidirectional overrides and lone surrogates.
_UNSAFE_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def pluralize(number: int, noun: str) -> str:
    """For example "1 item" or "1,200 items"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_counts(counts: Mapping[str, int]) -> str:
    """For example "3 timeout, 1 http_404"."""
    return ", ".join(f"{number:,} {name}" for name, number in counts.items())


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def format_address(address: str, port: int) -> str:
    """An address and a port as they appear in a URL, where an IPv6 address needs brackets."""
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def printable(text: str) -> str:
    """Escape every character that could control a terminal, except tabs and newlines."""
    return _UNSAFE_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def truncate(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def one_line(text: str) -> str:
    return " ".join(text.split())
