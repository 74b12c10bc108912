"""Judging a field by what it gives on other pages of the same kind, whose right values are not known."""

from collections import defaultdict
from collections.abc import Sequence
from math import exp
from statistics import fmean
from typing import Any

from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import equal, folded, listed, shape
from crawler.model.item import is_empty
from crawler.spiders.spec.fields import Field

# What a field costs more if, on all the other pages, it gives nothing, a value unlike the example, or a
# value that the other candidates do not give. Pages may well lack a field, so the first is not the worst.
_EMPTY_COST, _UNLIKE_COST, _OUTVOTED_COST = 14.0, 10.0, 10.0
# One that gives the example's own value everywhere has probably found a menu or the site's name.
_CONSTANT_COST = 8.0
_MAX_CHECKED = 60


def with_checks(costs: dict[Field, float], example: Any, others: Sequence[Scope]) -> dict[Field, float]:
    """The cheapest of the fields, with their costs raised by how they do on the other pages."""
    if not others:
        return costs
    fields = _varied(sorted(costs, key=costs.__getitem__))
    values = {field: [scope.read(field) for scope in others] for field in fields}
    # Fields that give the same values everywhere have one vote between them.
    voters = {repr(values[field]): field for field in reversed(fields)}
    votes: list[dict[str, float]] = [defaultdict(float) for _ in others]
    for field in voters.values():
        for page_votes, value in zip(votes, values[field], strict=True):
            if _is_like(value, example) and not equal(value, example):
                page_votes[folded(str(value))] += exp(-costs[field] / 3)

    def cost_on_page(value: Any, page_votes: dict[str, float]) -> float:
        if is_empty(value):
            return _EMPTY_COST
        if not _is_like(value, example):
            # Such a value counts as outvoted too.
            return _UNLIKE_COST + _OUTVOTED_COST
        share = page_votes.get(folded(str(value)), 0) / max(page_votes.values()) if page_votes else 1
        return _OUTVOTED_COST * (1 - share) * (not equal(value, example))

    return {
        field: costs[field]
        + fmean(map(cost_on_page, values[field], votes))
        + _CONSTANT_COST * all(equal(value, example) for value in values[field])
        for field in fields
    }


def _varied(fields: list[Field]) -> list[Field]:
    """Many cheap fields differ only in how they reach one element, and must not crowd out the others."""
    seen: dict[object, int] = defaultdict(int)
    chosen = []
    for field in fields:
        kind = field.regex, field.attr, field.xpath, (field.css or "").rpartition(" ")[2]
        seen[kind] += 1
        if seen[kind] <= 4:
            chosen.append(field)
    return chosen[:_MAX_CHECKED]


def _is_like(value: Any, example: Any) -> bool:
    """Whether it is of the example's kind: a number, a URL, a code with digits, or words without a label."""
    if is_empty(value):
        return False
    one, known = listed(value)[0], listed(example)[0]
    if not (isinstance(one, str) and isinstance(known, str)):
        return shape(one) == shape(known)
    if shape(known) in ("prose", "url"):
        return (shape(one) == "url") == (shape(known) == "url") and len(one) <= 10 * len(known) + 100
    return any(map(str.isdigit, one)) and len(known) / 3 <= len(one) <= 3 * len(known) + 3
