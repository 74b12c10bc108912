"""Chooses the run that another is compared with, and tells a trial from a full run."""

from collections.abc import Sequence
from fractions import Fraction

from crawler.model.figures import SAMPLED_SEEDS
from crawler.model.health import Baseline
from crawler.reasons import Reason

_FOUR_FIFTHS = Fraction(4, 5)


def is_trial_of(run: Baseline, full: Baseline) -> bool:
    # A reparse is the way to try an --extract. A crawl with another one may be a nightly job, which must not
    # stay unpublished in silence, so that is compared with the full run and held back.
    if run.coverage.is_reparse and run.coverage.extract not in (None, full.coverage.extract):
        return True
    # A change that costs only a few items, such as excluding one page, is an edit of the full crawl.
    has_smaller_budget = run.coverage.has_smaller_budget(full.coverage)
    return has_smaller_budget or (_is_much_smaller(run, full) and _is_narrower(run, full))


def has_changing_seeds(run: Baseline, earlier: Sequence[Baseline]) -> bool:
    """Whether the same command and spider have given other seeds before, as for each day's listing."""
    digest, seeds = run.coverage.start_digest, run.figures.seed_sample
    return any(
        digest and one.coverage.start_digest == digest and one.figures.seed_sample != seeds for one in earlier
    )


def baseline_for(run: Baseline, earlier: Sequence[Baseline]) -> Baseline | None:
    """The latest run that was asked to crawl the same, or nearly so. `earlier` has the latest first."""
    full_runs = [one for one in earlier if not one.is_trial]
    same_extract = [one for one in earlier if one.coverage.extract == run.coverage.extract]
    candidates = same_extract if run.is_trial else full_runs
    alike = next((one for one in candidates if not (_is_narrower(run, one) or _is_narrower(one, run))), None)
    if run.is_trial or not full_runs:
        return alike
    if alike:
        # A later run of about the same size had only a small edit, and is the more recent measure.
        return next((one for one in full_runs if one.run > alike.run and _are_close(one, alike)), alike)
    # The crawl has been edited. If it has grown much, the last run was only a part of it, and is no measure.
    return None if _is_much_smaller(full_runs[0], run) else full_runs[0]


def _is_narrower(run: Baseline, other: Baseline) -> bool:
    has_smaller_budget = run.coverage.has_smaller_budget(other.coverage)
    return has_smaller_budget or _has_narrower_scope(run, other) or _lacks_seeds(run, other)


def _has_narrower_scope(run: Baseline, other: Baseline) -> bool:
    """A pattern or a limit that has left out nothing cannot explain why a run is smaller."""
    own, others = run.figures.left_out, other.figures.left_out
    return any(
        reason is None or own.get(reason, 0) > (others.get(reason, 0) if reason == Reason.EXCLUDED else 0)
        for reason in run.coverage.narrowings(other.coverage)
    )


def _lacks_seeds(run: Baseline, other: Baseline) -> bool:
    """Whether it was not given over a fifth of the other's seeds."""
    if not (run.coverage.options and other.coverage.options):
        return False
    # If the same spider makes fewer seeds for the same command, something has broken.
    if run.coverage.start_digest and run.coverage.start_digest == other.coverage.start_digest:
        return False
    own, others = run.figures.seed_sample, other.figures.seed_sample
    if not (own and others):
        return False
    if len(own) == SAMPLED_SEEDS:
        # A full sample says nothing of the seeds whose ids are higher than its last.
        others = [id for id in others if id <= own[-1]]
    return len({*own} & {*others}) < len(others) * _FOUR_FIFTHS


def _is_much_smaller(run: Baseline, other: Baseline) -> bool:
    return run.figures.items < other.figures.items * _FOUR_FIFTHS


def _are_close(one: Baseline, other: Baseline) -> bool:
    return not (_is_much_smaller(one, other) or _is_much_smaller(other, one))
