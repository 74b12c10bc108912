"""Dropping old runs."""

import logging
from collections.abc import Sequence

from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, UsageError
from crawler.model.record import StoredRun
from crawler.runtime.cluster import Cluster
from crawler.service.backlog import needed_runs
from crawler.service.publishing import published_before
from crawler.service.stored import find_stored, published_run, run_numbered
from crawler.store.open_run import OpenRun
from crawler.store.publishing import count_kept
from crawler.wording import pluralize

log = logging.getLogger(__name__)


def prune(
    cluster: Cluster, name: str, *, keep: int | None = None, run: int | Sequence[int] = ()
) -> tuple[int, int]:
    """Keep only the latest runs, or drop the given ones. Returns how many were dropped, and how many kept.

    The published run always stays, and so does any that an output has yet to get.
    """
    numbers = {run} if isinstance(run, int) else set(run)
    if (keep is None) == (not numbers):
        raise UsageError("say which runs to drop, with either --keep N or --run N")
    if keep is not None and keep < 1:
        raise UsageError(f"--keep is {keep}, but must be at least 1")
    current = find_stored(cluster, name)
    if keep and current.loss:
        raise Conflict(f"run {current.number} has lost results; crawl again first, or drop runs with --run")
    all_runs, published = current.store.runs(name), published_run(current)
    published_id = published.id if published else None
    if keep:
        needed = (current.id, published_id, _source_of_kept_items(current, all_runs))
        # The result store may hold later runs than the one in Redis, and the one in Redis must stay.
        to_drop = [old.id for old in all_runs[:-keep] if old.id not in needed]
    else:
        to_drop = [run_numbered(all_runs, name, number).id for number in sorted(numbers)]
    if current.id in to_drop:
        delete = cluster.settings.command("delete", name)
        raise Conflict(f'run {current.number} is the latest of "{name}"; `{delete}` removes them all')
    if published and published.id in to_drop:
        raise Conflict(f'run {published.number} is the published run of "{name}", so it cannot be dropped')
    waiting = {
        id: output for id, output in needed_runs(current.store, name, all_runs).items() if id in to_drop
    }
    if waiting and not keep:
        raise Conflict(f"{next(iter(waiting.values()))} has yet to get that run, so it cannot be dropped")
    if waiting:
        log.warning(
            "Keeping %s, which %s has yet to get",
            pluralize(len(waiting), "more run"),
            next(iter(waiting.values())),
        )
        to_drop = [id for id in to_drop if id not in waiting]
    # The latest run's verdict keeps the figures of its baseline, which may be dropped here.
    health_of(current)
    for run_id in to_drop:
        current.store.delete_run(run_id)
    return len(to_drop), len(all_runs) - len(to_drop)


def _source_of_kept_items(run: OpenRun, all_runs: Sequence[StoredRun]) -> str | None:
    """The latest run may be published again, as after a retry, and then needs the run it kept items of."""
    source = published_before(all_runs, run.number, health_of(run))
    return source.id if source and count_kept(run.store, run.id)[0] else None
