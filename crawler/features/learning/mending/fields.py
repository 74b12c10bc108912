"""Deciding whether a field has broken, and what replaces it. A wrong repair is worse than none."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean
from typing import Any

from crawler.features.learning.mending.former_prices import (
    has_lower_amount_beside,
    is_former,
    wants_current_price,
    with_current_prices,
)
from crawler.features.learning.mending.places import by_place, in_old_place
from crawler.features.learning.mending.surroundings import OldPages, from_surroundings
from crawler.features.learning.search.candidates import MIN_SIMILARITY, Wanted
from crawler.features.learning.search.names import name_words
from crawler.features.learning.search.ranking import Example, Trial, trials
from crawler.features.learning.search.scope import Scope
from crawler.features.learning.search.values import equal, listed, shape, similarity
from crawler.model.item import is_empty
from crawler.spiders.spec.fields import Field

# A field must be filled, with values of the old shape, on this share of the pages where it was.
_MIN_FILLED = 0.9
# The share of old values that a selector must give, beyond those that one constant would give.
_MIN_AGREEMENT = 0.3
# With fewer examples than this, equal values do not show that a field is constant.
_MANY = 5
# A selector may cost this much more for each whole share of agreement that it gains.
_COST_OF_DISAGREEING = 40
_SELECTOR_SYNTAX_WORDS = name_words(
    "div span meta class itemprop property content nth type lexbor contains has not"
)

# A price is found by its amount, and a file by its link.
_PLAINER_TYPES = {"price": "number", "file": "url"}

BY_SURROUNDINGS = "no old value is left, so this rests on their shape and surroundings; check the samples"
_BESIDE_FORMER_PRICE = "where the old value is now shown as a former price, this reads the price beside it"


class Declined(Exception):
    """The message says why no repair is offered."""


@dataclass(frozen=True)
class FieldRepair:
    field: Field
    # What the user should know, if it does not simply give the old values.
    note: str = ""


def wanted_for(name: str, field: Field) -> Wanted:
    hints = name_words(
        f"{name} {field.css or ''} {field.xpath or ''} {(field.json_ld or '').rpartition('.')[2]}"
    )
    return Wanted(field, hints - _SELECTOR_SYNTAX_WORDS, may_differ=True, name=name)


def _has_broken(examples: Sequence[Example], wanted: Wanted) -> bool:
    old, new = [value for _, value in examples], [scope.read(wanted.template) for scope, _ in examples]
    if _well_shaped(new, old) < _MIN_FILLED or _lost_variety(new, old):
        return True
    if wants_current_price(wanted, old):
        current = [value for _, value in with_current_prices(examples, wanted)]
        return any(
            not equal(was, now) and not equal(got, now)
            for was, now, got in zip(old, current, new, strict=True)
        )
    return False


def _moved_to(examples: Sequence[Example], load_old: OldPages, wanted: Wanted) -> FieldRepair | None:
    """A selector may now find another element, whose values look sound. The old values are then elsewhere."""

    def agreement(field: Field) -> float:
        return fmean(similarity(scope.read(field), value) for scope, value in examples)

    if wanted.template.json_ld or agreement(wanted.template) >= MIN_SIMILARITY:
        return None
    # A price that has changed may still be on the page as the former price.
    if wants_current_price(wanted, [value for _, value in examples]):
        return None
    repair = _by_values(examples, load_old, wanted)
    if not repair or agreement(field := repair.field) < MIN_SIMILARITY:
        return None
    # On a few pages, the value may have changed, with the old one left in a link or the like.
    if len(examples) < _MANY and not _gives_same(
        field, from_surroundings(examples, load_old, wanted), examples
    ):
        return None
    return repair


def mend_field(
    examples: Sequence[Example], load_old: OldPages, wanted: Wanted, *, is_broken: bool = False
) -> FieldRepair | None:
    """`examples` pairs new pages with old values. Returns None if the field is sound. Raises Declined."""
    if plainer_type := _PLAINER_TYPES.get(wanted.template.type):
        plainer = replace(wanted, template=replace(wanted.template, type=plainer_type))
        repair = mend_field(
            [(scope, _plainer(value)) for scope, value in examples], load_old, plainer, is_broken=is_broken
        )
        return repair and replace(repair, field=replace(repair.field, type=wanted.template.type))
    if is_broken or _has_broken(examples, wanted):
        return _repair(examples, load_old, wanted)
    return _moved_to(examples, load_old, wanted)


def _plainer(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plainer, value))
    return value["amount"] if isinstance(value, dict) else value


def _repair(with_old_values: Sequence[Example], load_old: OldPages, wanted: Wanted) -> FieldRepair:
    is_price = wants_current_price(wanted, [value for _, value in with_old_values])
    examples = with_current_prices(with_old_values, wanted) if is_price else with_old_values
    former = [old for old, now in zip(with_old_values, examples, strict=True) if old != now]
    repair = _by_values(examples, load_old, wanted)
    field = repair.field if repair else None
    if field and any(equal(scope.read(field), value) for scope, value in former):
        raise Declined("some pages show a former price beside the new one, and no selector tells them apart")
    if field and is_price:
        unchanged = [example for example in with_old_values if example not in former]
        if 2 * sum(has_lower_amount_beside(*example, wanted) for example in unchanged) > len(examples):
            raise Declined("a lower amount now stands beside the old value, which may be a former price")
    is_exact = field and all(equal(scope.read(field), value) for scope, value in examples)
    if repair and (len(examples) >= _MANY or is_exact or repair.field.is_list):
        return replace(repair, note=_BESIDE_FORMER_PRICE) if former else repair
    # On a few pages, a text that is only similar to the old one may be any sentence about it.
    if field := from_surroundings(examples, load_old, wanted):
        return FieldRepair(field, BY_SURROUNDINGS)
    raise Declined(
        "no selector gives its old values, and nothing like it stands in its place; it may be gone"
    )


def _gives_same(field: Field, other: Field | None, examples: Sequence[Example]) -> bool:
    return other is not None and all(equal(scope.read(field), scope.read(other)) for scope, _ in examples)


def _by_values(examples: Sequence[Example], load_old: OldPages, wanted: Wanted) -> FieldRepair | None:
    values = [value for _, value in examples]
    found = [trial for trial in trials(examples, wanted) if _is_convincing(trial, examples, wanted)]
    if not found:
        return None
    found.sort(key=lambda trial: _total_cost(trial, values))
    best, note = _among_equals(found, examples[0][0], load_old, wanted)
    best = _with_second_selector(best, examples, wanted)
    return FieldRepair(best.field, note) if _well_shaped(best.values, values) >= _MIN_FILLED else None


def _among_equals(found: list[Trial], scope: Scope, load_old: OldPages, wanted: Wanted) -> tuple[Trial, str]:
    """`found` has the best first. Places that give the same values today may differ tomorrow."""
    places = by_place([trial for trial in found if trial.values == found[0].values], scope)
    if len(places) < 2 or wanted.template.is_list:
        return found[0], ""
    old_scope = load_old(0)
    start = f"{len(places)} places hold these values"
    if old_scope and (trial := in_old_place(places, scope, wanted.template, old_scope)):
        return trial, f"{start}; this is the one that stands where the old one did"
    return found[0], f"{start}, and none is clearly in the old place; check that this is the one you mean"


def _total_cost(trial: Trial, values: list[Any]) -> float:
    return trial.cost + _COST_OF_DISAGREEING * sqrt(len(values)) * (
        2 - trial.agreement - _well_shaped(trial.values, values)
    )


def _is_convincing(trial: Trial, examples: Sequence[Example], wanted: Wanted) -> bool:
    values = [value for _, value in examples]
    if wants_current_price(wanted, values) and _reads_former_price(trial.field, examples):
        return False
    commonest = Counter(map(repr, values)).most_common(1)[0][1] / len(values)
    if len(values) >= _MANY and commonest < 1:
        hits = fmean(
            similarity(got, value) >= MIN_SIMILARITY for got, value in zip(trial.values, values, strict=True)
        )
        return hits - commonest >= _MIN_AGREEMENT * (1 - commonest) and not _lost_variety(
            trial.values, values
        )
    # A few values may be on the page by chance, unless they are long or the selector names the field.
    is_distinctive = len(values) < _MANY and any(
        len(str(value)) >= 8 or isinstance(value, float) for value in values
    )
    is_named = bool(wanted.hints & wanted_for("", trial.field).hints)
    return trial.agreement >= MIN_SIMILARITY and (is_distinctive or is_named)


def _reads_former_price(field: Field, examples: Sequence[Example]) -> bool:
    firsts = (
        (scope, node) for scope, _ in examples for node in (scope.select(field.css)[:1] if field.css else ())
    )
    return any(is_former(scope, node) for scope, node in firsts)


def _with_second_selector(best: Trial, examples: Sequence[Example], wanted: Wanted) -> Trial:
    """Some pages may use other markup, as for a sale. A second selector is added for those, if one fits."""
    missed = [
        (scope, value)
        for (scope, value), got in zip(examples, best.values, strict=True)
        if not equal(got, value)
    ]
    if not (missed and best.field.css) or best.field.is_list or len(examples) < _MANY:
        return best
    values = [value for _, value in examples]
    options = [best]
    for other in trials(missed, replace(wanted, may_differ=False))[:30]:
        if replace(other.field, css=None) == replace(best.field, css=None) and other.field.css:
            for first in (best.field.css, f"{best.field.css}:not(:has(*))"):
                field = replace(best.field, css=f"{first}, {other.field.css}")
                got = [scope.read(field) for scope, _ in examples]
                agreement = fmean(map(similarity, got, values))
                if agreement > best.agreement and _is_convincing(
                    both := Trial(field, best.cost + other.cost, got, agreement), examples, wanted
                ):
                    options.append(both)
    return min(options, key=lambda trial: _total_cost(trial, values))


def _well_shaped(new: Sequence[object], old: Sequence[object]) -> float:
    """The share of the new values that are filled and look like an old one."""
    shapes = {shape(one) for value in old for one in listed(value)}
    return fmean(not is_empty(value) and shape(value) in shapes for value in new)


def _lost_variety(new: Sequence[object], old: Sequence[object]) -> bool:
    """A selector that gives one value everywhere has found the site's name or the like."""
    return (
        len(set(map(repr, old))) >= _MANY and len({repr(value) for value in new if not is_empty(value)}) == 1
    )
