"""The signs of a broken run. Those in its items and those in its requests each have a file."""

from crawler.features.health import item_checks
from crawler.features.health.request_checks import request_warnings
from crawler.model.health import Baseline, HealthWarning


def warnings_for(run: Baseline, baseline: Baseline | None) -> tuple[HealthWarning, ...]:
    """The warnings about a finished run. `baseline` is the healthy run that it is compared with."""
    figures = run.figures
    causes = request_warnings(figures, baseline)
    if not figures.items:
        return (*item_checks.no_items(run, baseline), *causes)
    if not baseline:
        return causes
    fewer_items = item_checks.items_fell(figures, baseline, explain=not causes)
    warnings = (*fewer_items, *causes, *item_checks.fields_fell(figures, baseline))
    return warnings or item_checks.decline(figures, baseline)
