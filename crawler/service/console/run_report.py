"""What a run has done and what went wrong: the part at hand, and the part that takes a pass over it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from crawler.model.finding_tables import Links
from crawler.model.record import Record
from crawler.report.overview import Overview, read_overview
from crawler.runtime.cluster import Cluster
from crawler.service.callers.backend import Backend
from crawler.service.console.background import Background
from crawler.service.console.crawl_view import RunView
from crawler.service.queries import jobs
from crawler.service.queries.job_figures import OutputStatus, ScheduleStatus
from crawler.service.queries.results import link_check
from crawler.service.queries.status import CrawlStatus, describe_run
from crawler.service.stored import find_stored
from crawler.store import queries
from crawler.store.browsing.requests import failures_after
from crawler.store.jobs.definitions import schedule_of

FAILURES_ON_A_PAGE, _EXAMPLES = 50, 10


@dataclass(frozen=True)
class RunReport:
    overview: Overview
    # By reason, the URLs of some skipped requests and of some links that were not followed.
    skipped: dict[str, list[str]]
    not_followed: dict[str, list[str]]


def report_of(background: Background, run: RunView) -> RunReport | None:
    """None while it is being made."""
    make = partial(background.read, partial(_read, run.crawl, run.number), run.size)
    return background.result(("report", run.id), run.version, make, may_be_stale=run.may_get_more)


def _read(name: str, number: int, cluster: Cluster) -> RunReport:
    run = find_stored(cluster, name, number)
    with link_check(run) as links:
        overview = read_overview(run.store, run.id, links, reads_items=False)
    skipped = {
        reason: [record.url for record in queries.first_with_reason(run.store, run.id, reason, _EXAMPLES)]
        for reason in overview.skips
    }
    refused = {
        reason: queries.refused_urls(run.store, run.id, reason, _EXAMPLES) for reason in overview.refusals
    }
    return RunReport(overview, skipped, refused)


def failure_counts(run: RunView) -> dict[str, int] | None:
    """By reason, the commonest first. None for an earlier run that was never finished."""
    if run.status:
        return run.status.reasons["failed"]
    if not run.health:
        return None
    by_reason = Counter({reason: one.count for reason, one in run.health.figures.failures_by_reason.items()})
    return dict(by_reason.most_common())


def failures(run: RunView, reason: str | None, after: int) -> tuple[list[Record], int | None]:
    """Also returns the `after` of the next page."""
    return failures_after(run.store, run.id, reason, after, FAILURES_ON_A_PAGE)


def first_link_to(failure: Record) -> Links:
    return Links.to(*filter(None, [failure.referrer]))


def can_retry(run: RunView) -> bool:
    return bool(run.live and not run.live.config.is_reparse)


def progress_of(backend: Backend, run: RunView) -> CrawlStatus | None:
    return describe_run(backend.cluster, run.status) if run.status else None


def jobs_of(
    backend: Backend, name: str, run: RunView | None
) -> tuple[ScheduleStatus | None, list[OutputStatus]]:
    """The crawl's schedule and its outputs, given its latest run."""
    store = run.store if run else backend.store
    schedule = schedule_of(store, name)
    has_workers = not (run and run.status) or bool(run.status.workers)
    outputs = jobs.outputs_of(store, name, has_workers=has_workers)
    return jobs.describe_schedule(backend.cluster, store, schedule) if schedule else None, outputs
