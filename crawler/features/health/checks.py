"""The signs of a broken run. Those in its requests, its items and their fields each have a file."""

from crawler.features.health import field_checks, item_checks
from crawler.features.health.request_checks import failures_crept_up, request_warnings
from crawler.model.health import Baseline, HealthWarning


def warnings_for(
    run: Baseline, baseline: Baseline | None, last_full: Baseline | None
) -> tuple[HealthWarning, ...]:
    """The warnings about a finished run. `baseline` is the healthy run that it is compared with."""
    figures = run.figures
    causes = request_warnings(figures, baseline)
    if not figures.items:
        return (*item_checks.no_items(run, baseline), *causes)
    if not baseline:
        if last_full and last_full.coverage.extract == run.coverage.extract:
            return (*causes, *field_checks.blank_fields(figures, last_full))
        return tuple(causes)
    warnings = (
        *item_checks.items_fell(run, baseline, explain=not causes),
        *causes,
        *field_checks.fields_fell(figures, baseline),
        *field_checks.same_values(figures, baseline),
    )
    return warnings or (
        *item_checks.decline(run, baseline),
        *field_checks.decline(figures, baseline),
        *failures_crept_up(figures, baseline),
    )
