"""The words in which two texts differ, with a little of what surrounds them."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, islice
from typing import Literal

Piece = tuple[Literal["same", "removed", "added"], str]

# Comparing takes up to quadratic time, so any longer stretch is shown as replaced whole.
_MAX_LINES, _MAX_WORDS = 3000, 1000
_CONTEXT, _MAX_PIECE_LENGTH, _MAX_PIECES = 80, 2000, 200
# In scripts without spaces, each character counts as a word.
_WORD = re.compile(
    r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\s\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+\s*|\s+"
)


def word_diff(old: str, new: str) -> list[Piece]:
    pieces = (
        piece for piece in _compare(old.splitlines(True), new.splitlines(True), are_lines=True) if piece[1]
    )
    joined = (
        (kind, "".join(text for _, text in same_kind))
        for kind, same_kind in groupby(pieces, lambda one: one[0])
    )
    shown = list(islice(joined, _MAX_PIECES + 1))
    last = len(shown) - 1
    shortened: list[Piece] = [
        (kind, _shortened(kind, text, is_first=at == 0, is_last=at == last))
        for at, (kind, text) in enumerate(shown[:_MAX_PIECES])
    ]
    return shortened + [("same", " … and further differences")] * (last >= _MAX_PIECES)


def _compare(old: list[str], new: list[str], *, are_lines: bool) -> Iterator[Piece]:
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    yield "same", "".join(old[:start])
    if max(len(before), len(after)) > (_MAX_LINES if are_lines else _MAX_WORDS):
        yield from (("removed", "".join(before)), ("added", "".join(after)))
    else:
        for tag, old_from, old_to, new_from, new_to in SequenceMatcher(None, before, after).get_opcodes():
            removed, added = "".join(before[old_from:old_to]), "".join(after[new_from:new_to])
            if tag == "equal":
                yield "same", removed
            elif tag == "replace" and are_lines:
                yield from _compare(_WORD.findall(removed), _WORD.findall(added), are_lines=False)
            else:
                yield from (("removed", removed), ("added", added))
    yield "same", "".join(old[len(old) - end :])


def _shared_length(one: list[str], other: list[str]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _shortened(kind: str, text: str, *, is_first: bool, is_last: bool) -> str:
    kept = _CONTEXT if kind == "same" else _MAX_PIECE_LENGTH // 2
    if len(text) <= 2 * kept + 20:
        return text
    start = "" if is_first and kind == "same" else text[:kept]
    end = "" if is_last and kind == "same" else text[-kept:]
    return f"{start} … {end}"
