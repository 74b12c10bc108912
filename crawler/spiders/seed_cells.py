"""Telling a URL from the other things that people write in a list of seeds."""

import re
from functools import cache, lru_cache
from typing import Any

from crawler.errors import UsageError
from crawler.model.urls import without_secrets

# The URL Standard allows commas and quotes in a host. No real host has them, and a CSV row does.
_HOST = r"""(?:[^\s/?#@,;|]*+@)?(?:\[[\da-f:.]++\]|[^\s/?#:@,;|"'()<>\\]++)(?::\d*+)?(?:[/?#\\]|$)"""
_FULL = re.compile(rf"https?:[/\\]*+{_HOST}", re.IGNORECASE)
_DOMAIN = r"(?:[^\x00-\x2c./:-@\[-^`{-\x7f]++\.)+(?P<ending>[^\W\d_][^\s.:/?#@,;|]++)\.?"
_ADDRESS = r"localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:.]++\]"
_BARE = re.compile(
    r"(?://)?(?!mailto:|tel:|https?:)(?:[^\s/:@,;|]++:[^\s/@,;|]*+@)?"
    rf"(?:(?:{_ADDRESS}|{_DOMAIN})(?P<port>:\d++)?|[a-z][\w-]*+:\d{{2,5}})(?:[/?#]|$)",
    re.IGNORECASE,
)
_PRIVATE_ENDINGS = frozenset(
    {"corp", "example", "home", "internal", "invalid", "lan", "local", "localhost", "test"}
)

_INVISIBLE = " \t\r\n\x00\x1a\xa0\u200b\u200e\u200f\u202a\u202c\u2060\u3000\ufeff"
_WRAPPED = re.compile(
    r"""=HYPERLINK\("([^"]+)".*|\[[^\]]*\]\((\S+)\)|<([^<>]+)>|=?"([^"]+)"|'([^']+)'|'([^']+)|[“‘„]([^”’“]+)[”’“]""",
    re.IGNORECASE,
)
_BULLET = re.compile(r"(?:[-*•]|\d+[.)])\s+")
_REMARK = re.compile(r"\s+(?:#|//\s|[-–—]\s|\()|\s\s|\t")
# In "/Report - 2024.pdf" and "/photo (1).jpg", what looks like a remark is the rest of a file's name.
_SPACED_FILE = re.compile(r"\S+ [^#\t]*\.[a-zA-Z]\w{1,3}")


def is_bare(text: str) -> bool:
    """Whether this is a URL but for its scheme, like "example.com/page" or "localhost:8000"."""
    return _BARE.match(text) is not None


def is_full_url(text: str) -> bool:
    return _FULL.match(text) is not None


def is_url(text: str) -> bool:
    """Whether this is a full URL, or a bare one that is no "report.pdf" or "john.smith"."""
    if _FULL.match(text):
        return True
    bare = _BARE.match(text)
    return bare is not None and bool(
        bare["port"] or not bare["ending"] or _is_top_level(bare["ending"].lower())
    )


@lru_cache(maxsize=1024)
def _is_top_level(ending: str) -> bool:
    if len(ending) == 2 or ending in _PRIVATE_ENDINGS:
        return ending.isalpha()
    return _public_suffixes().publicsuffix(ending) is not None


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)


def tidy(cell: str) -> str:
    """A cell without the padding, quotes, brackets or spreadsheet formula around its URL."""
    cell = cell.strip(_INVISIBLE)
    if not cell[:1].isalnum() and (wrapped := _WRAPPED.fullmatch(cell)):
        return "".join(wrapped.groups("")).strip(_INVISIBLE)
    return cell


def urls_in_line(line: str, labelled: bool) -> list[str]:
    """The URLs in a line of a plain list. `labelled` says that other words come before them."""
    if " " not in line and line.isprintable() and (line.count("://") < 2 or "?" in line.partition(",")[0]):
        return [tidy(line.rstrip(",;"))]
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    words = [
        tidy(word.rstrip(",;")) for word in re.split(r"\s+|[,;|](?=https?://)", line) if word.strip(",;|")
    ]
    if words and all(map(is_url, words)):
        return words
    if labelled and len(urls := list(filter(is_full_url, words)) or list(filter(is_url, words))) == 1:
        return urls
    if (unwrapped := tidy(line)) != line:
        return [unwrapped]
    return [_without_remark(line)]


def urls_in_cell(cell: str) -> list[str]:
    """The URLs in a cell of a table, where a space is part of the URL unless more URLs or a remark follow."""
    if cell.count("://") > 1:
        return urls_in_line(cell, labelled=False)
    if " " not in cell:
        return [cell]
    cell = _before_remark(cell)
    words = re.split(r"[,;]\s+", cell)
    return words if all(map(is_url, words)) else [cell]


def _before_remark(text: str) -> str:
    return text if _SPACED_FILE.fullmatch(text) else tidy(_REMARK.split(text, maxsplit=1)[0])


def _without_remark(line: str) -> str:
    line = _before_remark(line)
    first, *rest = line.split() or [""]
    if not rest or not is_url(first):
        return line
    if first.endswith(("/", ",", ";")) or "/" not in first.replace("://", ""):
        return first.rstrip(",;")
    raise UsageError(
        f'"{without_secrets(line)}" has a space; write it as %20 if it is part of the URL, '
        'or put "#" before a remark'
    )
