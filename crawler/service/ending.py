"""What a command does once its run has ended: give the summary, write the outputs, and report a break."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from crawler.errors import CheckFailed, CrawleryError
from crawler.export.streams import is_stream
from crawler.export.table.address import is_table
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.record import StoreError, Written
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.definition import Checks, Definition
from crawler.service.finishing import AFTER_A_LOSS, find_loss
from crawler.service.observer import Observer
from crawler.service.queries.summary import Summary, summarise
from crawler.store import publishing
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


def conclude(
    cluster: Cluster,
    run: Run,
    status: Status,
    definition: Definition,
    observer: Observer,
    *,
    marks_files_written: bool,
) -> Summary:
    """Raises an error if the run has failed. Once its files are marked as written, the next one may begin."""
    summary = summarise(cluster, run, status)
    observer.on_summary(summary)
    if status.stop_reason:
        raise CrawleryError(status.stop_reason)
    if not status.is_finished:
        return summary
    # The store may have lost results since the run was finished. Some machines cannot reach it at all.
    with suppress(StoreError):
        if loss := find_loss(run, cluster.store_of(run), status):
            runs.set_held_back(cluster.redis, run, True)
            with suppress(StoreError):
                publishing.withdraw(cluster.store_of(run), run.id)
            raise CrawleryError(loss + AFTER_A_LOSS)

    if definition.outputs or definition.mirror:
        stored = OpenRun.of(run, cluster.store_of(run), status)
        for written in write_outputs(stored, status, summary, definition.outputs, definition.mirror):
            observer.on_written(written)
    if marks_files_written:
        runs.mark_files_written(cluster.redis, run)
    raise_if_failed(status, summary)
    return summary


def write_outputs(
    run: OpenRun, status: Status, summary: Summary, targets: Sequence[str], mirror: str | None = None
) -> Iterator[Written]:
    """A run that is held back, or has nothing to give, writes only the outputs that do not exist yet."""
    health = summary.status.health
    if status.fields.held_back or (health and health.is_trial and any(map(is_table, targets))):
        outputs.save_for_accept(run, targets, mirror)
    left = [target for target in (*targets, mirror) if target and _is_left_alone(target, status, summary)]
    return outputs.write(run, [one for one in targets if one not in left], None if mirror in left else mirror)


def _is_left_alone(target: str, status: Status, summary: Summary) -> bool:
    """If it is, a warning says why."""
    reason, health = _why_it_replaces_nothing(status, summary), summary.status.health
    if is_stream(target):
        # Whoever reads a stream may replace data with it, which they have if a run was ever published.
        if is_left := bool(status.fields.held_back and summary.status.published_run is not None):
            log.warning(
                "Wrote nothing to %s, since %s.", "standard output" if target == "-" else target, reason
            )
        return is_left
    if is_table(target) and health and health.is_trial:
        reason = reason or "the run is a trial"
    if is_left := bool(reason and outputs.exists(status.name, target)):
        log.warning("Left %s as it was, since %s.", outputs.shown(target), reason)
    return is_left


def _why_it_replaces_nothing(status: Status, summary: Summary) -> str | None:
    if not (status.succeeded or status.items):
        return "no page succeeded"
    if status.fields.held_back:
        return "the run is held back"
    health = summary.status.health
    is_partial = health and (health.is_trial or health.coverage.may_end_early)
    if is_partial and not status.items and Checks.from_json(status.fields.checks).holds_back:
        return "the run has ended before its first item"
    return None


def raise_if_failed(status: Status, summary: Summary) -> None:
    cause = status.fields.missed_check if status.succeeded else "no page succeeded"
    if status.fields.held_back:
        published, health = summary.status.published_run, summary.status.health
        error = CheckFailed(
            f"run {status.run} is held back, since {cause or 'it is not healthy'}"
            if published is None
            else f"run {status.run} is held back and run {published} stays published, "
            f"since {cause or 'the new one is not healthy'}"
        )
        # A command has printed the warnings already, but a program's traceback would lack them.
        for warning in health.warnings if health else ():
            error.add_note(warning.message)
        raise error
    if cause:
        raise CheckFailed(cause) if status.succeeded else CrawleryError(cause)
