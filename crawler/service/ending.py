"""What a command does once its run has ended: give the summary, write the outputs, and report a break."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from crawler.errors import CheckFailed, CrawleryError, Unavailable
from crawler.export.by_type import is_by_type
from crawler.export.streams import is_stream
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.delivery import Destination, Kind
from crawler.model.record import StoreError, Written
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.destinations import absolute, is_url, shown
from crawler.service.finishing import AFTER_A_LOSS, find_loss
from crawler.service.jobs.settling import WILL_BE_RETRIED, Settled, settle
from crawler.service.observer import Observer
from crawler.service.publishing import published_number, why_it_replaces_nothing, withdraw_for_loss
from crawler.service.queries.summary import Summary, summarise
from crawler.service.saved_definition import standing_in
from crawler.store.open_run import OpenRun
from crawler.store.snapshots import snapshot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnOutputs:
    """What a `run` command was given."""

    # It writes these itself.
    files: Sequence[str]
    mirror: str | None
    # It fails if one of these deliveries does.
    delivered: Sequence[Destination]
    # Once its files are marked as written, the next run may begin.
    marks_files_written: bool


def conclude(
    cluster: Cluster,
    run: Run,
    status: Status,
    observer: Observer,
    own: OwnOutputs | None = None,
    deadline: float = math.inf,
) -> Summary:
    """Raises an error if the run has failed. `deadline` limits the wait for deliveries."""
    summary = summarise(cluster, run, status)
    observer.on_summary(summary)
    if not (status.is_finished or status.stop_reason):
        return summary
    problem = status.stop_reason or _late_loss(cluster, run, status)
    if own and (own.files or own.mirror) and not problem:
        stored = OpenRun.of(run, cluster.store_of(run), status)
        for written in write_outputs(stored, status, summary, own.files, own.mirror):
            observer.on_written(written)
    # A delivery keeps its place, so one that fails need not keep the next run from beginning.
    if own and own.marks_files_written and not problem:
        runs.mark_files_written(cluster.redis, run)

    settled, required = Settled(), own.delivered if own else ()
    with nullcontext() if required else suppress(StoreError):
        has_workers = bool(status.workers) and not own
        settled = settle(cluster, cluster.store_of(run), run.name, has_workers=has_workers, deadline=deadline)
    for written in settled.written:
        observer.on_written(written)
    failed = [failure for destination, failure in settled.failed if destination in required]
    settled.warn_of_failures(except_for=failed[:1])
    if problem or failed:
        raise CrawleryError(problem) if problem else Unavailable(failed[0] + WILL_BE_RETRIED)
    raise_if_failed(status, summary)
    return summary


def _late_loss(cluster: Cluster, run: Run, status: Status) -> str | None:
    """The store may have lost results since the run was finished. Some machines cannot reach it at all."""
    with suppress(StoreError):
        if loss := find_loss(run, cluster.store_of(run), status):
            runs.set_held_back(cluster.redis, run, True)
            with suppress(StoreError):
                withdraw_for_loss(cluster.store_of(run), run.id, loss)
            return loss + AFTER_A_LOSS
    return None


def write_outputs(
    run: OpenRun, status: Status, summary: Summary, targets: Sequence[str], mirror: str | None = None
) -> Iterator[Written]:
    """A run that is held back, or has nothing to give, writes only the outputs that do not exist yet."""
    health = summary.status.health
    if health and health.is_trial and (standing := standing_in(run.store, run.name)):
        reserved = _outputs_of_definition(run, [*targets, *filter(None, [mirror])], standing.destinations)
        targets = [one for one in targets if one not in reserved]
        mirror = None if mirror in reserved else mirror
    if status.fields.held_back or (health and health.is_trial and any(map(is_url, targets))):
        outputs.save_for_accept(run, targets, mirror)
    left = [target for target in (*targets, mirror) if target and _is_left_alone(target, status, summary)]
    return outputs.write(run, [one for one in targets if one not in left], None if mirror in left else mirror)


def _outputs_of_definition(
    run: OpenRun, targets: Sequence[str], destinations: Sequence[Destination]
) -> set[str]:
    """The targets that are, or include, a file or mirror that a delivery keeps equal to the published run."""
    paths = [one.target for one in destinations if one.kind in (Kind.FILE, Kind.MIRROR)]
    own_paths = {target: absolute(target) for target in targets if not is_url(target)}
    types = _item_types(run) if any(map(is_by_type, [*paths, *own_paths])) else set()
    kept = {file for path in paths for file in outputs.real_paths(path, types)}
    return {target for target, path in own_paths.items() if kept & outputs.real_paths(path, types)}


def _item_types(run: OpenRun) -> set[str]:
    """Those of this run and of the published one."""
    stored = run.store.runs(run.name)
    published, types = published_number(stored), set()
    for one in stored:
        if one.number in (run.number, published):
            with snapshot(run.store, one.id) as items:
                types.update(items.item_types())
    return types


def _is_left_alone(target: str, status: Status, summary: Summary) -> bool:
    """If it is, a warning says why."""
    health = summary.status.health
    reason = why_it_replaces_nothing(status, health, is_held_back=bool(status.fields.held_back))
    if is_stream(target):
        # Whoever reads a stream may replace data with it, which they have if a run was ever published.
        if is_left := bool(status.fields.held_back and summary.status.published_run is not None):
            log.warning(
                "Wrote nothing to %s, since %s.", "standard output" if target == "-" else target, reason
            )
        return is_left
    if is_url(target) and health and health.is_trial:
        reason = reason or "the run is a trial"
    if is_left := bool(reason and outputs.exists(status.name, target)):
        log.warning("Left %s as it was, since %s.", shown(target), reason)
    return is_left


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
