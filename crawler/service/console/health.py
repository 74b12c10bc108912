"""How full a crawl's fields were over its runs, and the repair for a run that is held back."""

import math
from dataclasses import dataclass
from functools import partial

from crawler.errors import Conflict, NotFound
from crawler.model.falls import field_falls, paired_types
from crawler.model.figures import Figures
from crawler.model.health import Health
from crawler.runtime.cluster import Cluster
from crawler.service.console.background import Background
from crawler.service.console.crawl_view import CrawlView, RunView
from crawler.service.repairs import BrokenSelector, proposed_repairs
from crawler.service.stored import find_stored
from crawler.store.browsing.runs import stored_healths

_RUNS, _MAX_FIELDS = 20, 100


@dataclass(frozen=True)
class FieldHistory:
    type: str
    name: str
    # The share of the items that have it filled: in each run, and in the one that the last is compared with.
    shares: list[float]
    baseline_share: float | None
    has_fallen: bool


def field_histories(run: RunView) -> tuple[list[Health], list[FieldHistory]]:
    """The verdicts up to this run's, and the fields of those runs. The ones that have fallen come first."""
    healths = stored_healths(run.store, run.crawl, run.number, _RUNS)
    baseline = healths[-1].baseline if healths else None
    figures = [health.figures for health in healths]
    fields = dict.fromkeys(
        (type, name)
        for one in (*reversed(figures), *([baseline.figures] if baseline else ()))
        for type, items in one.items_by_type.items()
        for name in items.filled
    )
    fallen = _fallen_fields(healths[-1]) if healths else set()
    histories = [
        FieldHistory(
            type,
            name,
            [_share(one, type, name) for one in figures],
            _share(baseline.figures, type, name) if baseline else None,
            (type, name) in fallen or ("", name) in fallen,
        )
        for type, name in fields
    ]
    return healths, sorted(histories, key=lambda field: not field.has_fallen)[:_MAX_FIELDS]


def _fallen_fields(health: Health) -> set[tuple[str, str]]:
    """Pairs of a type and a field. If the run has warnings, a type with no item left has lost them all."""
    if not health.baseline:
        return set()
    before, now = health.baseline.figures, health.figures
    fallen = {(fall.type, fall.field) for fall in field_falls(before, now)}
    for type, old, new in paired_types(before, now):
        if health.warnings and not new.count:
            fallen |= {(type, field) for field, filled in old.filled.items() if filled}
    return fallen


def _share(figures: Figures, type: str, name: str) -> float:
    items = figures.items_by_type.get(type)
    return items.filled.get(name, 0) / items.count if items and items.count else 0


@dataclass(frozen=True)
class Proposal:
    selectors: list[BrokenSelector]
    # False for a Python spider, which is never edited.
    can_apply: bool = False
    # Why no repair could be sought.
    why_not: str | None = None


def proposal_for(background: Background, crawl: CrawlView, run: RunView) -> Proposal | None:
    """None while the repair is being sought."""
    spider = crawl.definition.spider if crawl.definition else None
    if not spider or spider.kind not in ("spec", "python"):
        return Proposal([], why_not="this crawl has no selectors of its own that could be repaired")
    if not run.listed.has_archive:
        return Proposal([], why_not="a repair is found in the saved pages, and this run has saved none")
    # The selectors may be a caller's, so they always run in a child process.
    make = partial(background.read, partial(_propose, crawl.name, run.number), math.inf)
    return background.result(("repair", run.id), (run.version, spider.digest), make)


def _propose(name: str, number: int, cluster: Cluster) -> Proposal:
    try:
        selectors, is_spec = proposed_repairs(cluster, find_stored(cluster, name, number))
    except (NotFound, Conflict) as error:
        return Proposal([], why_not=str(error))
    return Proposal(selectors, is_spec and any(one.new for one in selectors))
