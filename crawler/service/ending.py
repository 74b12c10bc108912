"""What follows once a run has ended: its summary, the checks that were asked for, and its outputs."""

import logging
from contextlib import suppress
from dataclasses import replace

from crawler.engine.run_hooks import health_of
from crawler.errors import CheckFailed, CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import Checks, Definition
from crawler.service.finishing import AFTER_A_LOSS, find_loss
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
    marks_delivered: bool,
) -> Summary:
    """Raises an error if the run has failed. Once it is marked as delivered, the next one may begin."""
    checks, is_finished = definition.checks, status.state == "finished" and status.has_ended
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
    # The store may have lost results since the run was finished. Some machines cannot reach it at all.
    with suppress(StoreError):
        if loss := find_loss(run, cluster.store_of(run), status):
            runs.mark_delivered(cluster.redis, run, abandon=True)
            raise CrawleryError(loss + AFTER_A_LOSS)
    if checks.strict and summary.status.health and not summary.status.health.is_healthy:
        runs.mark_delivered(cluster.redis, run, abandon=True)
        unwritten = (
            f", so nothing was written to {', '.join(definition.outputs)}" if definition.outputs else ""
        )
        raise CheckFailed(
            f"run {run.number} is not healthy{unwritten} (--strict). The next `crawlery run` starts afresh."
        )

    if definition.outputs or definition.mirror:
        targets = list(definition.outputs)
        if not (status.succeeded or status.items):
            for target in filter(outputs.exists, definition.outputs):
                log.warning("Left %s as it was, since no page succeeded.", target)
                targets.remove(target)
        for written in outputs.write(
            OpenRun.of(run, cluster.store_of(run), status), targets, definition.mirror
        ):
            observer.on_written(written)
    if marks_delivered:
        runs.mark_delivered(cluster.redis, run)
    if not status.succeeded:
        raise CrawleryError("no page succeeded")
    if missed:
        raise CheckFailed(missed[0])
    return summary


def _missed(checks: Checks, summary: Summary) -> list[str]:
    status, missed = summary.status, []
    if checks.min_items is not None and status.items < checks.min_items:
        missed.append(f"{pluralize(status.items, 'item')} is fewer than --min-items {checks.min_items}")
    faults = {noun: count for section in summary.sections for noun, count in section.faults.items() if count}
    if checks.max_failed is not None and status.failed + sum(faults.values()) > checks.max_failed:
        counts = [pluralize(count, noun) for noun, count in ({"failed page": status.failed} | faults).items()]
        missed.append(f"{' and '.join(counts)} is more than --max-failed {checks.max_failed}")
    return missed
