"""Choosing between several places on a page that hold the same value, by where it stood before."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import islice

from selectolax.lexbor import LexborNode

from crawler.features.learning.search.ranking import Trial
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import words
from crawler.spiders.spec.fields import Field

_TEXTS_AROUND = 4
# An element is in the old place if it is this like the old one, and by this much more than any other.
_LEAST_LIKENESS, _LEAST_LEAD = 0.6, 0.05


def by_place(trials: Sequence[Trial], scope: Scope) -> list[tuple[LexborNode | None, Trial]]:
    """The first of the trials for each place. An element and the wrappers around it are one place."""
    places: dict[object, tuple[LexborNode | None, Trial]] = {}
    for trial in trials:
        if node := element_of(trial.field, scope):
            places.setdefault(_outermost_wrapper(node, scope).mem_id, (node, trial))
        elif trial.field.json_ld:
            places.setdefault("structured data", (None, trial))
    return list(places.values())


def element_of(field: Field, scope: Scope) -> LexborNode | None:
    """A field with a pattern has no place of its own, since it may search any large element."""
    return next(iter(scope.select(field.css)), None) if field.css and not field.regex else None


def _outermost_wrapper(node: LexborNode, scope: Scope) -> LexborNode:
    value_text = scope.text_of(node)
    for around in scope.ancestors(node):
        # A wrapper may add a label or a unit, but holds the value only once.
        text = scope.text_of(around)
        if not value_text or text.count(value_text) > 1 or len(text) > len(value_text) + 20:
            break
        node = around
    return node


def in_old_place(
    places: Sequence[tuple[LexborNode | None, Trial]], scope: Scope, old_field: Field, old_scope: Scope
) -> Trial | None:
    if not (old := element_of(old_field, old_scope)):
        return None
    old_traits = _traits(old, old_scope)
    scores = sorted(
        (
            (_likeness(_traits(node, scope), old_traits), index)
            for index, (node, _) in enumerate(places)
            if node
        ),
        reverse=True,
    )
    if not scores or scores[0][0] < _LEAST_LIKENESS:
        return None
    has_lead = len(scores) == 1 or scores[0][0] - scores[1][0] >= _LEAST_LEAD
    return places[scores[0][1]][1] if has_lead else None


def _traits(node: LexborNode, scope: Scope) -> list[list[str]]:
    """The tags above an element, the words before it, and those after it."""
    before: list[str] = []
    walk = scope.node.traverse(include_text=True)
    for one in walk:
        if one.mem_id == node.mem_id:
            break
        before += [text] if (text := _shown_text(one)) else []
    inside = sum(bool(_shown_text(one)) for one in node.traverse(include_text=True))
    after = islice(filter(None, map(_shown_text, walk)), inside, inside + _TEXTS_AROUND)
    tags = [str(one.tag) for one in (node, *scope.ancestors(node))]
    return [
        tags,
        *([" ".join(sorted(words(text))) for text in side] for side in (before[-_TEXTS_AROUND:], after)),
    ]


def _shown_text(node: LexborNode) -> str:
    is_shown = node.is_text_node and node.parent and node.parent.tag not in ("script", "style")
    return (node.text_content or "").strip() if is_shown else ""


def _likeness(one: list[list[str]], other: list[list[str]]) -> float:
    return (
        sum(SequenceMatcher(None, mine, theirs).ratio() for mine, theirs in zip(one, other, strict=True)) / 3
    )
