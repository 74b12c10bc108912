"""The signs of a broken run in the number of its items, and the words for each."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from crawler.features.health.request_checks import FIFTH, shortened
from crawler.model.falls import MIN_LOSS, paired_types
from crawler.model.figures import Figures
from crawler.model.health import Baseline, HealthWarning, Kind
from crawler.parsing.recognising.login_pages import looks_like_login
from crawler.wording import pluralize

# The limit of a slow decline, for items and for the share that has a field filled.
QUARTER = Fraction(1, 4)
# A small site loses fewer items than this by chance over several runs.
MIN_SLOW_LOSS = 5
# A type with fewer items may shrink by chance.
_MIN_ITEMS_OF_TYPE = 10
# A count is a new low if it is at most this share of that in each recent run.
_NEW_LOW = Fraction(19, 20)
# Fewer items are expected of a run that a budget has ended after fewer pages, but never less than this share.
_MIN_EXPECTED_SHARE = Fraction(1, 2)


def no_items(run: Baseline, baseline: Baseline | None) -> Iterator[HealthWarning]:
    figures = run.figures
    # A trial may not reach the pages that give items, but a reparse with --extract reads all that were kept.
    tries_extraction = run.coverage.is_reparse and run.coverage.extract
    is_expected = (
        (run.is_trial and not tries_extraction) or run.coverage.may_end_early or figures.has_saved_files
    )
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
    recent = baseline.earlier
    return slow_falls(_falls_of_items(run, one, QUARTER, MIN_SLOW_LOSS, recent) for one in recent)


def slow_falls(messages_by_run: Iterable[list[str]]) -> list[HealthWarning]:
    messages = next(filter(None, messages_by_run), [])
    return [HealthWarning(Kind.DECLINE, f"{one} It fell a little at a time.") for one in messages]


def _falls_of_items(
    run: Baseline, baseline: Baseline, limit: Fraction, min_loss: int, recent: Sequence[Baseline] = ()
) -> list[str]:
    figures, before, expected_share = run.figures, baseline.figures, Fraction(1)
    if run.coverage.ended_on_budget:
        # How far a run gets in its --max-time varies with the speed of the site.
        share_of_requests = Fraction(figures.requests, before.requests or 1)
        expected_share = min(max(share_of_requests, _MIN_EXPECTED_SHARE), Fraction(1))

    def have_fallen(old: int, new: int, type_name: str = "") -> bool:
        expected = old * expected_share
        # A site that comes back to its usual size after a peak is not in decline.
        is_new_low = all(new <= _count_of(one.figures, type_name) * _NEW_LOW for one in recent)
        return expected - new > expected * limit and expected - new >= min_loss and is_new_low

    if have_fallen(before.items, figures.items):
        return [f"Items fell from {before.items:,} in run {baseline.run} to {figures.items:,}."]
    return [
        f'Items of the type "{name}" fell from {old.count:,} in run {baseline.run} to {new.count:,}.'
        for name, old, new in paired_types(before, figures)
        if old.count >= _MIN_ITEMS_OF_TYPE and have_fallen(old.count, new.count, name)
    ]


def _count_of(figures: Figures, type_name: str) -> int:
    """All items, unless the run has this type."""
    of_type = figures.items_by_type.get(type_name)
    return of_type.count if of_type else figures.items


def _why_fewer(before: Figures, now: Figures) -> str:
    fewer = [
        f'"{parser}" had {new:,} instead of {old:,}'
        for parser, old in before.requests_by_parser.items()
        if old - (new := now.requests_by_parser.get(parser, 0)) > old * FIFTH
    ]
    if fewer:
        return f"There were fewer pages ({', '.join(fewer)}), so check the pager, other links and any budget."
    return "There were about as many pages, so check the selectors, and what the site answers."
