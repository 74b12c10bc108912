"""Chooses the run that another is compared with, and tells a trial from a full run."""

from collections.abc import Callable, Sequence
from fractions import Fraction

from crawler.model.figures import SAMPLED_SEEDS
from crawler.model.health import Baseline

_FOUR_FIFTHS = Fraction(4, 5)


def fuller_run(
    run: Baseline, earlier: Sequence[Baseline], has_most_pages: Callable[[int], bool]
) -> Baseline | None:
    """The last full run, if this one is only a trial of it. `earlier` are healthy, and the latest is first.

    `has_most_pages` says whether the run with a given number has most of this run's pages.
    """
    if not (full := next((one for one in earlier if not one.is_trial), None)):
        return None
    if run.coverage.has_smaller_budget(full.coverage):
        return full
    # A change that costs only a few items, such as excluding one page, is an edit of the full crawl.
    if not _is_much_smaller(run, full):
        return None
    if run.coverage.has_narrower_scope(full.coverage):
        return full
    # Seeds that lead elsewhere, such as another day's listing, give new data and not a part of the old.
    return full if _lacks_seeds(run, full) and has_most_pages(full.run) else None


def baseline_for(run: Baseline, earlier: Sequence[Baseline]) -> Baseline | None:
    """The latest of the earlier runs that was asked to crawl the same, or nearly so."""
    full_runs = [one for one in earlier if not one.is_trial]
    candidates = earlier if run.is_trial else full_runs
    alike = next((one for one in candidates if not (_is_narrower(run, one) or _is_narrower(one, run))), None)
    if run.is_trial:
        return alike
    if alike:
        return next((one for one in full_runs if one.run > alike.run and _are_close(one, alike)), alike)
    if not full_runs:
        return None
    last = full_runs[0]
    has_shrunk_unasked = _is_much_smaller(run, last) and not _is_narrower(run, last)
    return last if _are_close(run, last) or has_shrunk_unasked else None


def _is_narrower(run: Baseline, other: Baseline) -> bool:
    own, others = run.coverage, other.coverage
    return own.has_smaller_budget(others) or own.has_narrower_scope(others) or _lacks_seeds(run, other)


def _lacks_seeds(run: Baseline, other: Baseline) -> bool:
    """Whether it was not given over a fifth of the other's seeds."""
    if not (run.coverage.options and other.coverage.options):
        return False
    # If the same spider makes fewer seeds for the same command, something has broken.
    if run.coverage.start_digest and run.coverage.start_digest == other.coverage.start_digest:
        return False
    own, others = run.figures.seed_sample, other.figures.seed_sample
    if not own:
        return False
    if len(own) == SAMPLED_SEEDS:
        # A full sample says nothing of the seeds whose ids are higher than its last.
        others = [id for id in others if id <= own[-1]]
    return len({*own} & {*others}) < len(others) * _FOUR_FIFTHS


def _is_much_smaller(run: Baseline, other: Baseline) -> bool:
    return run.figures.items < other.figures.items * _FOUR_FIFTHS


def _are_close(one: Baseline, other: Baseline) -> bool:
    return not (_is_much_smaller(one, other) or _is_much_smaller(other, one))
