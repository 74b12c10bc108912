"""An index of a folder's pages for language models, in the form that llmstxt.org proposes."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crawler.export import atomic
from crawler.export.columns import as_text
from crawler.wording import one_line, printable, truncate

NAME = "llms.txt"
_MARKUP = re.compile(r"[\\`*_\[\]<>~&]")
_LONGEST_TEXT = 300


def write(folder: Path, first: dict[str, Any], files: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """`first` is the item that stands for the site, and `files` has each file's name with its item."""
    with atomic.atomic_write(folder / NAME) as output:
        output.write(f"# {_text(first.get('title') or first.get('url') or folder.name)}\n\n".encode())
        if summary := _text(first.get("description") or ""):
            output.write(f"> {summary}\n\n".encode())
        output.write(b"## Pages\n\n")
        for name, item in files:
            path = item["headings"] if item.get("chunk_id") and item.get("headings") else []
            title = _text(" / ".join(map(as_text, path)) or item.get("title") or name)
            note = _text(item.get("description") or "")
            output.write(f"- [{title}]({quote(name)}){note and ': '}{note}\n".encode())


def _text(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", truncate(printable(one_line(as_text(value))), _LONGEST_TEXT))
