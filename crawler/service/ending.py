"""What follows once a run has ended: its summary, the checks that were asked for, and its outputs."""

import logging
import os
from dataclasses import replace

from crawler.engine.run_hooks import health_of
from crawler.errors import CheckFailed, CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import Checks, Definition
from crawler.service.observer import Observer
from crawler.service.queries.summary import Summary, summarise
from crawler.store.open_run import OpenRun
from crawler.wording import pluralize

log = logging.getLogger(__name__)


def conclude(
    cluster: Cluster,
    run: Run,
    status: Status,
    definition: Definition,
    observer: Observer,
    *,
    uses_up_run: bool,
) -> Summary:
    """Raises an error if the run has failed. With `uses_up_run`, the next `run` begins a new one."""
    checks, is_finished = definition.checks, status.state == "finished"
    summary = summarise(cluster, run, status)
    missed = _missed(checks, summary)
    if checks.strict and is_finished:
        # A missed check then makes the run unhealthy, and a store that cannot be read is an error.
        health = health_of(OpenRun.of(run, cluster.store_of(run), status), missed)
        summary.status = replace(summary.status, health=health)
    observer.on_summary(summary)

    if status.stop_reason:
        raise CrawleryError(status.stop_reason)
    if not is_finished:
        return summary
    if checks.strict and summary.status.health and not summary.status.health.is_healthy:
        runs.mark_delivered(cluster.redis, run, abandon=True)
        unwritten = (
            f", so nothing was written to {', '.join(definition.outputs)}" if definition.outputs else ""
        )
        raise CheckFailed(
            f"run {run.number} is not healthy{unwritten} (--strict). The next `crawlery run` starts afresh."
        )

    if definition.outputs or definition.mirror:
        has_results = status.succeeded or status.items
        targets = [target for target in definition.outputs if has_results or _is_new(target)]
        for written in outputs.write(
            OpenRun.of(run, cluster.store_of(run), status), targets, definition.mirror
        ):
            observer.on_written(written)
    if uses_up_run:
        runs.mark_delivered(cluster.redis, run)
    if not status.succeeded:
        raise CrawleryError("no page succeeded")
    if missed:
        raise CheckFailed(missed[0])
    return summary


def _is_new(target: str) -> bool:
    path = os.path.expanduser(target)
    if holds_data := os.path.isfile(path) or os.path.isdir(path):
        log.warning("Left %s as it was, since no page succeeded.", target)
    return not holds_data


def _missed(checks: Checks, summary: Summary) -> list[str]:
    status, missed = summary.status, []
    if checks.min_items is not None and status.items < checks.min_items:
        missed.append(f"{pluralize(status.items, 'item')} is fewer than --min-items {checks.min_items}")
    faults = {noun: count for section in summary.sections for noun, count in section.faults.items() if count}
    if checks.max_failed is not None and status.failed + sum(faults.values()) > checks.max_failed:
        counts = [pluralize(count, noun) for noun, count in ({"failed page": status.failed} | faults).items()]
        missed.append(f"{' and '.join(counts)} is more than --max-failed {checks.max_failed}")
    return missed
