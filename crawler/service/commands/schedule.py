"""Giving a crawl a schedule, and removing it."""

from dataclasses import replace

from crawler.errors import Conflict, NotFound, UsageError
from crawler.frontier.redis import jobs
from crawler.runtime.cluster import Cluster
from crawler.service.cron import next_time
from crawler.service.defining import announce_jobs, set_deliveries
from crawler.service.destinations import refuse_local
from crawler.service.queries.job_figures import ScheduleStatus
from crawler.service.queries.jobs import describe_schedule
from crawler.service.saved_definition import find_saved, save_standing, standing_in, store_of_crawl
from crawler.store.jobs import definitions
from crawler.store.jobs.definitions import Schedule
from crawler.store.store import Store


def schedule(
    cluster: Cluster,
    name: str,
    cron: str | None = None,
    *,
    timezone: str | None = None,
    keep: int | None = None,
    off: bool = False,
) -> ScheduleStatus | None:
    """Have the workers repeat a crawl's definition. What is not given stays. With `off`, return None."""
    if off and (cron or timezone or keep is not None):
        raise UsageError("--off takes only the name of a crawl")
    if keep is not None and keep < 0:
        raise UsageError(f"--keep is {keep}, but must be at least 1, or 0 to keep every run")
    store = store_of_crawl(cluster, name)
    stored_runs = store.runs(name) if store else []
    if not (store and (stored_runs or standing_in(store, name))):
        raise NotFound(f'"{cluster.find(name).name}" has no run in the result store; seed it again')
    old = definitions.schedule_of(store, name)
    if not (cron := cron or (old.cron if old else None)):
        raise NotFound(f'"{name}" has no schedule' + ("" if off else '; give it one like "0 3 * * *"'))
    if off:
        _remove(cluster, store, name)
        return None

    timezone = timezone or (old.timezone if old else "UTC")
    new = Schedule(
        name,
        cron,
        timezone,
        old.keep if old and keep is None else keep or None,
        next_time(cron, timezone, store.database.now()),
    )
    if old and (old.cron, old.timezone) == (cron, timezone):
        new = replace(new, due_at=old.due_at)
    if not old:
        _make_standing(cluster, store, name, max((run.number for run in stored_runs), default=0) + 1)
    if not old or replace(old, starting_run=None, failure=None) != new:
        definitions.set_schedule(store, name, new)
        announce_jobs(cluster, store)
    return describe_schedule(cluster, store, definitions.schedule_of(store, name) or new)


def _make_standing(cluster: Cluster, store: Store, name: str, next_run: int) -> None:
    saved, _ = find_saved(cluster, name)
    if not saved:
        raise Conflict(
            f'an earlier Crawlery began "{name}", so it has no definition; seed or run it once more'
        )
    if obstacle := saved.why_it_cannot_be_repeated:
        raise Conflict(f'"{name}" cannot be repeated, since {obstacle}; seed it from files, with --new-run')
    refuse_local(saved.destinations)
    save_standing(cluster, store, name, saved)
    set_deliveries(cluster, store, name, saved.destinations, next_run)


def _remove(cluster: Cluster, store: Store, name: str) -> None:
    definitions.set_schedule(store, name, None)
    # A definition that has outputs or notices stands without a schedule too.
    if (saved := standing_in(store, name)) and not (saved.destinations or saved.is_from_server):
        definitions.delete(store, name)
        jobs.set_definition(cluster.redis, name, saved.to_json())
    announce_jobs(cluster, store)
