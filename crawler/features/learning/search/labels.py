"""Picking a value out of a longer text, by the label before it or the words around it."""

import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.names import is_plain, name_words
from crawler.features.learning.search.selectors import HINT_BONUS
from crawler.features.learning.search.values import folded
from crawler.parsing.html.nodes import collapse_whitespace, text_of

# The first three add to the cost of a field's selector, and the last is a whole cost; see selectors.py.
_LABEL_COST, _DOUBTFUL_LABEL_COST, _OTHER_PATTERN_COST, _PATH_COST = 1.5, 4.0, 6.0, 3.2
# What follows a value on one page need not follow it on the next.
_END_WORD_COST = 2.0
_LABEL = re.compile(r"[^\W\d][\w .'/()-]{0,30}?(?= ?[:#])")
_MAX_TEXT, _MAX_PLACES, _MAX_NODES = 2000, 5, 200


def patterns(node: LexborNode, text: str, value: object) -> Iterator[tuple[str, float, bool]]:
    """Each pattern for the element's text, its cost, and whether it begins with a label."""
    is_text = isinstance(value, str)
    written = r"\s*".join(map(re.escape, str(value).split())) if is_text else r"\d[\d.,]*"
    for found in islice(
        re.finditer(rf"(?<!\w){written}(?!\w)", text[:_MAX_TEXT], re.IGNORECASE), _MAX_PLACES
    ):
        before, cost, has_label = _words_before(node, text[: found.start()])
        after = re.match(r"\s*([^\w\s]|[^\W\d]+|$)", text[found.end() :])
        if not after or (found.start() and not before) or not (before or (after[1] and is_text)):
            continue
        start = rf"{_escaped(before)}\s*" if before else "^"
        if not is_text:
            yield start + r"(\d[\d.,]*)", cost, has_label
        elif not after[1]:
            yield start + "(.+)", cost, has_label
        else:
            yield (
                rf"{start}(.+?)\s*{_escaped(after[1])}",
                cost + _END_WORD_COST * after[1].isalpha(),
                has_label,
            )
            # A code is one word on every page, but a name may have more.
            if before and " " not in str(value) and text[found.end()] == " ":
                yield start + r"(\S+)", cost + 1.5 * _END_WORD_COST * str(value).isalpha(), has_label


def _words_before(node: LexborNode, text: str) -> tuple[str, float, bool]:
    """A label is sure if a text node begins with it. Otherwise it may be the end of another value."""
    nearest = re.search(r"[^\W\d]+\W*$|[^\w\s]+\s*$", text[-60:])
    words = nearest[0].strip() if nearest else ""
    if not re.search(r"\w\s*[:#]", text[-4:]):
        return words, _OTHER_PATTERN_COST, False
    parts = (one for one in islice(node.traverse(include_text=True), _MAX_NODES) if one.is_text_node)
    for part in parts if node.tag != "title" else ():
        label = _LABEL.match(collapse_whitespace(part.text_content or "") + ":")
        if label and (whole := re.search(rf"{re.escape(label[0])} ?[:#]\W*$", text[-60:])):
            return whole[0].strip(), _LABEL_COST, True
    return words, _DOUBTFUL_LABEL_COST, True


def paths(node: LexborNode, value: object, hints: frozenset[str]) -> Iterator[tuple[str, str | None, float]]:
    """An XPath, a pattern and a cost for each of the element's texts that has the value after a label."""
    children = list(islice(node.iter(include_text=True), _MAX_NODES))
    for before, child in zip([None, *children], children if len(children) > 1 else [], strict=False):
        text = collapse_whitespace(child.text_content or "") if child.is_text_node else ""
        if not text or (isinstance(value, str) and not folded(text).endswith(folded(value))):
            continue
        label = text_of(before) if before and before.is_element_node and is_plain(str(before.tag)) else ""
        if before and re.fullmatch(r"[^\W\d][\w .'/()-]{0,30}:?", label):
            xpath = f'.//{before.tag}[normalize-space()="{label}"]/following-sibling::node()[1]'
            is_sure = label.endswith(":") or text.startswith(":")
            yield (
                xpath,
                r":\s*(.+)" if text.startswith(":") else None,
                _cost(label, hints) + 2 * (not is_sure),
            )
        if own := _LABEL.match(text):
            start = text[: own.end()]
            xpath = f'.//text()[starts-with(normalize-space(), "{start}")]'
            yield xpath, rf"^{_escaped(start)} ?[:#]+\s*(.+)", _cost(start, hints) + 0.5


def _cost(label: str, hints: frozenset[str]) -> float:
    return _PATH_COST - HINT_BONUS * bool(hints & name_words(label))


def _escaped(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")
