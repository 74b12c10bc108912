"""The signs of a broken run in its items, and the words for each."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from crawler.features.health.request_checks import FIFTH, TEN_POINTS, shortened
from crawler.model.figures import MAX_FIELDS, Figures, ItemFigures
from crawler.model.health import Baseline, HealthWarning, Kind
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.wording import pluralize

# The limit of a slow decline, for items and for the share that has a field filled.
_QUARTER = Fraction(1, 4)
# A small site loses fewer items than this by chance: from one run to the next, and over several runs.
_MIN_LOSS, _MIN_SLOW_LOSS = 3, 5
# A type with fewer items may shrink by chance.
_MIN_ITEMS_OF_TYPE = 10
_MAX_FIELD_WARNINGS = 20


def no_items(run: Baseline, baseline: Baseline | None) -> Iterator[HealthWarning]:
    figures = run.figures
    is_expected = run.is_trial or run.coverage.may_end_early or figures.has_saved_files
    if baseline:
        is_expected = not baseline.figures.items and (is_expected or not baseline.coverage.may_end_early)
    if is_expected and figures.succeeded:
        return
    message = f"No item came from {pluralize(figures.requests, 'request')}"
    message += f", and run {baseline.run} had {baseline.figures.items:,}." if baseline else "."
    if figures.last_request:
        message += f" The last request was {shortened(figures.last_request)}"
        is_login = looks_like_login(figures.last_request.partition(" ")[2])
        message += ", which looks like a login, so check the password." if is_login else "."
    yield HealthWarning(Kind.NO_ITEMS, message)


def items_fell(figures: Figures, baseline: Baseline, *, explain: bool) -> Iterator[HealthWarning]:
    for message in _falls_of_items(figures, baseline, FIFTH, _MIN_LOSS):
        yield HealthWarning(
            Kind.ITEMS_FELL, f"{message} {_why_fewer(baseline.figures, figures)}" if explain else message
        )


def fields_fell(figures: Figures, baseline: Baseline) -> Iterator[HealthWarning]:
    messages = _falls_of_fields(figures, baseline, TEN_POINTS, _MIN_LOSS)
    return (HealthWarning(Kind.FIELD_FELL, message) for message in messages)


def decline(figures: Figures, baseline: Baseline) -> tuple[HealthWarning, ...]:
    """A loss that was too small to notice in any one step. The latest run that shows it is named."""
    for earlier in baseline.earlier:
        messages = [
            *_falls_of_items(figures, earlier, _QUARTER, _MIN_SLOW_LOSS),
            *_falls_of_fields(figures, earlier, _QUARTER, _MIN_SLOW_LOSS),
        ]
        if messages:
            return tuple(
                HealthWarning(Kind.DECLINE, f"{one} It fell a little at a time.") for one in messages
            )
    return ()


def _falls_of_items(figures: Figures, baseline: Baseline, limit: Fraction, min_loss: int) -> list[str]:
    def have_fallen(old: int, new: int) -> bool:
        return old - new > old * limit and old - new >= min_loss

    before = baseline.figures
    falls = [("Items", before.items, figures.items)]
    if not have_fallen(before.items, figures.items):
        falls = [
            (f'Items of the type "{name}"', old.count, new.count)
            for name, old, new in _paired_types(before, figures)
            if old.count >= _MIN_ITEMS_OF_TYPE
        ]
    return [
        f"{subject} fell from {old:,} in run {baseline.run} to {new:,}."
        for subject, old, new in falls
        if have_fallen(old, new)
    ]


def _why_fewer(before: Figures, now: Figures) -> str:
    fewer = [
        f'"{parser}" had {new:,} instead of {old:,}'
        for parser, old in before.requests_by_parser.items()
        if old - (new := now.requests_by_parser.get(parser, 0)) > old * FIFTH
    ]
    if fewer:
        return f"There were fewer pages ({', '.join(fewer)}), so check the pager, other links and any budget."
    return "There were about as many pages, so check the selectors, and what the site answers."


def _paired_types(before: Figures, now: Figures) -> list[tuple[str, ItemFigures, ItemFigures]]:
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


def _falls_of_fields(figures: Figures, baseline: Baseline, limit: Fraction, min_loss: int) -> list[str]:
    pairs = _paired_types(baseline.figures, figures)
    messages = []
    for type_name, old, new in pairs:
        of_type = f' of "{type_name}"' if len(pairs) > 1 else ""
        for field, old_filled in old.filled.items():
            if not new.count or (field not in new.filled and len(new.filled) >= MAX_FIELDS):
                continue
            filled = new.filled.get(field, 0)
            old_rate, rate = Fraction(old_filled, old.count), Fraction(filled, new.count)
            if old_rate - rate > limit and _is_beyond_chance(old_rate, filled, new.count, min_loss):
                messages.append(
                    f'The field "{shortened(field)}"{of_type} is filled in {float(rate):.0%} of items '
                    f"({filled:,} of {new.count:,}), and was in {float(old_rate):.0%} in run {baseline.run}."
                )
    if len(messages) > _MAX_FIELD_WARNINGS:
        rest = len(messages) - _MAX_FIELD_WARNINGS + 1
        messages[-rest:] = [f"{rest:,} more fields are filled less often than in run {baseline.run}."]
    return messages


def _is_beyond_chance(old_rate: Fraction, filled: int, count: int, min_loss: int) -> bool:
    """A field that only some items have varies with the items, by about one standard deviation."""
    if old_rate == 1 and not filled:
        return True
    shortfall = old_rate * count - filled
    return shortfall >= min_loss and shortfall > 2 * math.sqrt(count * old_rate * (1 - old_rate))
