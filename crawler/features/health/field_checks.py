"""The signs of a broken run in the fields of its items, and the words for each."""

from collections.abc import Iterator
from fractions import Fraction

from crawler.features.health.item_checks import MIN_SLOW_LOSS, QUARTER, slow_falls
from crawler.features.health.request_checks import shortened
from crawler.model.falls import FIELD_LIMIT, MIN_LOSS, field_falls, paired_types
from crawler.model.figures import SAMPLED_ITEMS, Figures
from crawler.model.health import Baseline, HealthWarning, Kind

_MAX_FIELD_WARNINGS = 20
_NEARLY_ALL = Fraction(19, 20)
# Fewer items than this may have the same value by chance.
_MIN_SAME_VALUES = 5
# These fields say how a page was reached, and not what it holds.
_ABOUT_THE_CRAWL = ("url", "link", "href", "fetched_at", "referrer", "seed")


def fields_fell(figures: Figures, baseline: Baseline) -> Iterator[HealthWarning]:
    messages = _falls_of_fields(figures, baseline, FIELD_LIMIT, MIN_LOSS)
    return (HealthWarning(Kind.FIELD_FELL, message) for message in messages)


def decline(figures: Figures, baseline: Baseline) -> list[HealthWarning]:
    return slow_falls(_falls_of_fields(figures, one, QUARTER, MIN_SLOW_LOSS) for one in baseline.earlier)


def blank_fields(figures: Figures, other: Baseline) -> Iterator[HealthWarning]:
    """A field that items still have, but never filled, shows a break even against a run of another size."""
    for _, old, new in paired_types(other.figures, figures):
        for field, old_filled in old.filled.items():
            # A few items may all be among those that lacked it before.
            expected = old.count * _NEARLY_ALL if new.count >= _MIN_SAME_VALUES else old.count
            if new.filled.get(field) == 0 and old_filled >= expected and field not in _ABOUT_THE_CRAWL:
                yield HealthWarning(
                    Kind.FIELD_FELL,
                    f'The field "{shortened(field)}" is empty in every item, '
                    f"and was filled in {old_filled / old.count:.0%} in run {other.run}.",
                )


def same_values(figures: Figures, baseline: Baseline) -> Iterator[HealthWarning]:
    """A page that says "Back soon" may come with the status 200, and fill every field."""
    for _, old, new in paired_types(baseline.figures, figures):
        old_sample, sample = min(old.count, SAMPLED_ITEMS), min(new.count, SAMPLED_ITEMS)
        varied = [
            field
            for field, values in old.distinct.items()
            if values >= max(old_sample * 0.9, _MIN_SAME_VALUES) and field not in _ABOUT_THE_CRAWL
        ]
        uniform = [field for field in varied if new.distinct.get(field, 0) <= max(sample // 10, 1)]
        filled = [field for field in uniform if 2 * new.filled.get(field, 0) > new.count]
        # One field may well get the same value everywhere, as a price does in a sale.
        if 2 * len(uniform) > len(varied) and filled and sample >= _MIN_SAME_VALUES:
            yield HealthWarning(
                Kind.SAME_VALUE,
                f"The first {sample} items are nearly all the same, although these fields differed in run "
                f"{baseline.run}: {shortened(', '.join(filled))}. The site may be showing an error.",
            )


def _falls_of_fields(figures: Figures, baseline: Baseline, limit: Fraction, min_loss: int) -> list[str]:
    has_several_types = len(paired_types(baseline.figures, figures)) > 1
    messages = []
    for type_name, field, old_share, filled, count in field_falls(baseline.figures, figures, limit, min_loss):
        of_type = f' of "{type_name}"' if has_several_types else ""
        messages.append(
            f'The field "{shortened(field)}"{of_type} is filled in {filled / count:.0%} of items '
            f"({filled:,} of {count:,}), and was in {float(old_share):.0%} in run {baseline.run}."
        )
    if len(messages) > _MAX_FIELD_WARNINGS:
        rest = len(messages) - _MAX_FIELD_WARNINGS + 1
        messages[-rest:] = [f"{rest:,} more fields are filled less often than in run {baseline.run}."]
    return messages
