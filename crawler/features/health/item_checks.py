"""The signs of a broken run in the number of its items, and the words for each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction

from crawler.features.health.request_checks import FIFTH, shortened
from crawler.model.figures import Figures, ItemFigures
from crawler.model.health import Baseline, HealthWarning, Kind
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.wording import pluralize

# The limit of a slow decline, for items and for the share that has a field filled.
QUARTER = Fraction(1, 4)
# A small site loses fewer items than this by chance: from one run to the next, and over several runs.
MIN_LOSS, MIN_SLOW_LOSS = 3, 5
# A type with fewer items may shrink by chance.
_MIN_ITEMS_OF_TYPE = 10
_NEW_LOW = Fraction(19, 20)
_LEAST_REACH = Fraction(1, 2)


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


def items_fell(run: Baseline, baseline: Baseline, *, explain: bool) -> Iterator[HealthWarning]:
    for message in _falls_of_items(run, baseline, FIFTH, MIN_LOSS):
        yield HealthWarning(
            Kind.ITEMS_FELL, f"{message} {_why_fewer(baseline.figures, run.figures)}" if explain else message
        )


def decline(run: Baseline, baseline: Baseline) -> list[HealthWarning]:
    """A loss that was too small to notice in any one step. The latest run that shows it is named."""
    # A site that comes back to its usual size after a peak is not in decline.
    if any(run.figures.items > one.figures.items * _NEW_LOW for one in baseline.earlier):
        return []
    falls = (_falls_of_items(run, earlier, QUARTER, MIN_SLOW_LOSS) for earlier in baseline.earlier)
    return slow_falls(falls)


def slow_falls(messages_by_run: Iterable[list[str]]) -> list[HealthWarning]:
    messages = next(filter(None, messages_by_run), [])
    return [HealthWarning(Kind.DECLINE, f"{one} It fell a little at a time.") for one in messages]


def _falls_of_items(run: Baseline, baseline: Baseline, limit: Fraction, min_loss: int) -> list[str]:
    figures, before, reach = run.figures, baseline.figures, Fraction(1)
    if run.coverage.ended_on_budget:
        # How far a run gets in its --max-time varies with the speed of the site.
        reach = min(max(Fraction(figures.requests, before.requests or 1), _LEAST_REACH), reach)

    def have_fallen(old: int, new: int) -> bool:
        expected = old * reach
        return expected - new > expected * limit and expected - new >= min_loss

    falls = [("Items", before.items, figures.items)]
    if not have_fallen(before.items, figures.items):
        falls = [
            (f'Items of the type "{name}"', old.count, new.count)
            for name, old, new in paired_types(before, figures)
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
