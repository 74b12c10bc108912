"""Comparing values as a person would."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

_PLAINER = {"'": "‘’′", '"': "“”″", "-": "–—−‑‐", "/": "⁄", "": "\u00ad\u200b\u200e\u200f\ufeff"}
# The most that two values can score if they are not equal.
NEARLY_EQUAL = 0.95


def folded(text: str) -> str:
    """The text without what differs when it is copied: white space, letter case and typography."""
    text = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    # This is many times quicker than str.translate, and it runs over whole pages.
    for plain, marks in _PLAINER.items() if not text.isascii() else ():
        for mark in marks:
            text = text.replace(mark, plain)
    return text


_folded_value = lru_cache(20_000)(folded)


@lru_cache(20_000)
def words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", text).casefold()))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_url(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"https?://\S+", value) is not None


def equal(one: object, other: object) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return _folded_value(one) == _folded_value(other)
    return one == other


def similarity(one: object, other: object) -> float:
    """1 for equal values, and otherwise the share of their words that they have in common."""
    if isinstance(one, list) and isinstance(other, list):
        return _list_similarity(one, other)
    if equal(one, other):
        return 1
    if not (isinstance(one, str) and isinstance(other, str) and is_prose(one) and is_prose(other)):
        return 0
    return NEARLY_EQUAL * 2 * len(words(one) & words(other)) / (len(words(one)) + len(words(other)))


def _list_similarity(one: list[object], other: list[object]) -> float:
    short, long = sorted((one, other), key=len)
    if not short or len(long) > 3 * len(short):
        return 0
    known = {_folded_value(str(entry)) for entry in long}
    scores = (
        1 if _folded_value(str(entry)) in known else max(similarity(entry, each) for each in long[:200])
        for entry in short
    )
    return sum(scores) / len(long)


@lru_cache(20_000)
def is_prose(text: str) -> bool:
    """Prose may be reworded and still be the same value. A price, a code or a URL may not."""
    return not is_url(text) and any(len(word) > 3 and word.isalpha() for word in words(text))


def shape(value: object) -> str:
    """What stays when a value changes: "$12.50" and "$1,299" have one shape, and all prose has one."""
    if isinstance(value, list):
        return shape(value[0]) if value else ""
    if not isinstance(value, str):
        return "" if value is None else "number"
    if is_url(value):
        return "url"
    if is_prose(value) or not any(map(str.isdigit, value)):
        return "prose" if value.strip() else ""
    return re.sub(r"[^\W\d_]+", "a", re.sub(r"\d([\d.,]*\d)?", "0", folded(value)))
