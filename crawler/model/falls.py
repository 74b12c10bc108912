"""Which fields are filled less often than in an earlier run. The verdict and the console both go by this."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from crawler.model.figures import MAX_FIELDS, Figures, ItemFigures

# From one run to the next, the share of the items that have a field filled may fall this much.
FIELD_LIMIT = Fraction(1, 10)
# A small site loses fewer items than this by chance, from one run to the next.
MIN_LOSS = 3


class FieldFall(NamedTuple):
    # This is "" if all types were taken as one; see `paired_types`.
    type: str
    field: str
    old_share: Fraction
    filled: int
    items: int


def field_falls(
    before: Figures, now: Figures, limit: Fraction = FIELD_LIMIT, min_loss: int = MIN_LOSS
) -> Iterator[FieldFall]:
    for type_name, old, new in paired_types(before, now):
        for field, old_filled in old.filled.items():
            if not new.count or (field not in new.filled and len(new.filled) >= MAX_FIELDS):
                continue
            filled, old_share = new.filled.get(field, 0), Fraction(old_filled, old.count)
            is_past_limit = old_share - Fraction(filled, new.count) > limit
            if is_past_limit and _is_beyond_chance(old_share, filled, new.count, min_loss):
                yield FieldFall(type_name, field, old_share, filled, new.count)


def _is_beyond_chance(old_share: Fraction, filled: int, count: int, min_loss: int) -> bool:
    """A field that only some items have varies with the items, by about one standard deviation."""
    if old_share == 1 and not filled:
        return True
    shortfall = old_share * count - filled
    return shortfall >= min_loss and shortfall > 2 * math.sqrt(count * old_share * (1 - old_share))


def paired_types(before: Figures, now: Figures) -> list[tuple[str, ItemFigures, ItemFigures]]:
    """Each type with its old and its new figures. If one seems to be renamed, all are taken as one."""
    old, new = before.items_by_type, now.items_by_type
    if old.keys() - new.keys() and new.keys() - old.keys():
        return [("", _merged(old.values()), _merged(new.values()))]
    return [(name, old[name], new.get(name, ItemFigures(0, {}))) for name in old]


def _merged(types: Iterable[ItemFigures]) -> ItemFigures:
    count, filled = 0, Counter[str]()
    for figures in types:
        count += figures.count
        filled.update(figures.filled)
    return ItemFigures(count, filled)
