"""The HTML that the readers of documents make."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple


class Document(NamedTuple):
    title: str | None
    html: str


def block(tag: str, text: str) -> str:
    return f"<{tag}>{_lines(text)}</{tag}>" if text.strip() else ""


def table(rows: Iterable[Sequence[str]]) -> str:
    """Empty rows are left out, and the first of the others is the header."""
    filled = [row for row in rows if any(map(str.strip, row))]
    markup = (
        "".join(f"<td>{_lines(cell)}</td>" if index else f"<th>{_lines(cell)}</th>" for cell in row)
        for index, row in enumerate(filled)
    )
    return f"<table><tr>{'</tr><tr>'.join(markup)}</tr></table>" if filled else ""


def _lines(text: str) -> str:
    return "<br>".join(map(escape, text.strip().splitlines()))
