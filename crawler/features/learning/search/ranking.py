"""Trying each candidate on all the examples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean
from typing import Any

from crawler.errors import UsageError
from crawler.features.learning.search.candidates import Wanted, candidates, evenly_sampled
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import listed, similarity
from crawler.spiders.spec.fields import Field

# A page or a row, and the value that is wanted from it.
Example = tuple[Scope, Any]

_EXAMPLES_SEARCHED, _MAX_CANDIDATES = 6, 200
# A field that finds several values and keeps the first depends on their order.
_ONE_OF_SEVERAL_COST = 3.0


@dataclass(frozen=True)
class Trial:
    field: Field
    cost: float
    # What it gives for each example.
    values: list[Any]
    # The mean similarity of those to the wanted values.
    agreement: float


def trials(examples: Sequence[Example], wanted: Wanted) -> list[Trial]:
    """The fields that give any of the wanted values, the cheapest first."""
    costs: dict[Field, float] = {}
    for scope, value in evenly_sampled(list(examples), _EXAMPLES_SEARCHED):
        proposed = candidates(scope, value, wanted)
        cheapest = sorted(proposed, key=proposed.__getitem__)
        untried = (field for field in cheapest if field not in costs)
        costs |= {
            field: proposed[field]
            for field in islice(
                (one for one in untried if _gives(scope, one, value, wanted)), _MAX_CANDIDATES
            )
        }
    found = []
    agreements: dict[str, float] = {}
    for field in sorted(costs, key=costs.__getitem__)[:_MAX_CANDIDATES]:
        values = [scope.read(field) for scope, _ in examples]
        if (key := repr(values)) not in agreements:
            agreements[key] = fmean(map(similarity, values, (value for _, value in examples)))
        found.append(Trial(field, costs[field] + _order_cost(examples[0][0], field), values, agreements[key]))
    return sorted(found, key=lambda trial: trial.cost)


def _gives(scope: Scope, field: Field, value: object, wanted: Wanted) -> bool:
    try:
        found = scope.read(field)
    except UsageError:
        # A page may have a tag or an attribute whose name cannot stand in a selector.
        return False
    if field.is_list:
        entries = listed(found)[:200]
        return any(
            wanted.matches(one, entry) for entry in evenly_sampled(listed(value), 5) for one in entries
        )
    return wanted.matches(found, value)


def _order_cost(scope: Scope, field: Field) -> float:
    if field.is_list or field.type == "markdown":
        return 0
    if field.css and not field.regex:
        values = [scope.read_node(node, field) for node in scope.select(field.css)[:4]]
    else:
        values = listed(scope.read(replace(field, is_list=True)))
    return _ONE_OF_SEVERAL_COST if len(set(values)) > 1 else 0
