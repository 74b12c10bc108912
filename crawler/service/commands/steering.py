"""Stopping, resuming, retrying and deleting a crawl."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler.engine import run_hooks, seeding
from crawler.errors import Conflict, NotFound
from crawler.frontier.redis import jobs, runs
from crawler.frontier.redis.runs import Run
from crawler.http.cookie_files import read_cookie_file
from crawler.model.record import Record, StoreError
from crawler.options import validate_options
from crawler.runtime.cluster import Cluster
from crawler.service import shedding
from crawler.service.defining import announce_jobs
from crawler.service.plan import check_options, warn_of_unused_options
from crawler.service.queries.status import CrawlStatus, describe_run
from crawler.service.run_changes import (
    check_parsers_remain,
    holds_up_schedule,
    note_config,
    save_run,
    stop_run,
    updated_run,
    with_spider_reload,
)
from crawler.service.saved_definition import find_saved, standing_in, store_of_crawl
from crawler.service.watching import finish_if_due
from crawler.spiders.loading import reload_spider
from crawler.spiders.spider import Spider

if TYPE_CHECKING:
    from crawler.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stopped:
    revoked_tasks: int
    status: CrawlStatus


@dataclass(frozen=True)
class Retried:
    queued_requests: int
    status: CrawlStatus


def stop(cluster: Cluster, name: str) -> Stopped:
    """Stop a crawl on every worker. Pages in flight finish, and waiting tasks are revoked."""
    run = cluster.find(name)
    revoked = stop_run(cluster, run)
    status = finish_if_due(cluster, run)
    if not holds_up_schedule(status) and _has_schedule(cluster, name):
        off = cluster.settings.command("schedule", name, "--off")
        log.warning("the schedule of %s still starts runs; `%s` removes it", name, off)
    return Stopped(revoked, describe_run(cluster, status))


def _has_schedule(cluster: Cluster, name: str) -> bool:
    with suppress(StoreError):
        if find_saved(cluster, name)[1] and (store := store_of_crawl(cluster, name)):
            from crawler.store.jobs import definitions

            return bool(definitions.schedule_of(store, name))
    return False


def resume(cluster: Cluster, /, name: str, **options: Any) -> CrawlStatus:
    """Let workers carry on, with these options changed. The spider is reloaded if its file is here."""
    given_options, run = validate_options(options), cluster.find(name)
    spider, source = None, run.config.spider
    if any(Path(name).is_file() for name in (run.config.spider_path, source.name) if name):
        spider = reload_spider(source, run.config.spider_path)
        check_options(spider, run.config.given_options | given_options)
    return resume_run(cluster, run, spider, given_options)


def resume_run(
    cluster: Cluster, run: Run, spider: Spider | None, given_options: dict[str, Any]
) -> CrawlStatus:
    """Without a `spider`, the run keeps the one that it has."""
    cluster.redis.refuse_eviction()
    old_options = run.config.options
    check_parsers_remain(cluster, run, spider)
    run = updated_run(
        with_spider_reload(run), spider, run.config.given_options | given_options, reread=given_options
    )
    if given_options.get("cookies"):
        cookies = read_cookie_file(given_options["cookies"]).cookies
        list(seeding.add_seeds(cluster.redis, run, "resume", (), cookies, cluster.send))
    save_run(cluster, run, start=True)
    note_config(cluster, run)
    runs.end_stale_seeding(cluster.redis, run)
    shedding.apply_changed_scope(cluster, run, old_options)
    warn_of_unused_options(run.config.spider, run.config.options)
    if (status := finish_if_due(cluster, run)).has_lost_results:
        raise Conflict(status.stop_reason)
    return describe_run(cluster, status)


def retry(cluster: Cluster, name: str, *, reason: str | None = None, host: str | None = None) -> Retried:
    """Queue the failed requests again."""
    # This imports SQLAlchemy, which is slow, and most commands need no store.
    from crawler.store.queries import failures

    run = cluster.find(name)
    if run.config.is_reparse:
        raise Conflict(
            f'run {run.number} of "{run.name}" is a reparse, which fetches nothing; '
            "mend the spider and reparse again, or crawl again with --archive"
        )
    found: Iterable[Record] = failures(cluster.flush(run), run.id, reason, host)
    for hooks in run_hooks.of_all_features():
        found = hooks.before_retry(cluster.live(run, cluster.status(run, hosts=0)), reason, found)
    queued = seeding.requeue_failed(cluster.redis, run, found, cluster.send)
    return Retried(queued, describe_run(cluster, cluster.status(run)))


def mark_files_written(cluster: Cluster, name: str, number: int) -> None:
    if (run := runs.find(cluster.redis, name)) and run.number == number:
        runs.mark_files_written(cluster.redis, run)


def delete(cluster: Cluster, name: str) -> None:
    """Remove a crawl, its schedule and the results of all its runs."""
    run = runs.find(cluster.redis, name)
    try:
        store, problem = cluster.store_of(run) if run else cluster.configured_store(create=False), None
    except StoreError as error:
        store, problem = None, str(error)
    stored_runs = store.runs(name) if store else []
    is_defined = store and standing_in(store, name)
    # The schedule goes first, or it might begin another run.
    if store:
        _delete_jobs(cluster, store, name)
    jobs.set_definition(cluster.redis, name, None)
    if run or not (stored_runs or is_defined):
        run = cluster.find(name)
        stop_run(cluster, run)
        runs.delete(cluster.redis, run)
    if store:
        for stored_run in stored_runs:
            store.delete_run(stored_run.id)
        _delete_owner(store, name)
    else:
        log.warning("its results are still stored, since %s; delete it again where the store is", problem)


def delete_if_known(cluster: Cluster, name: str) -> None:
    """As `delete`, also for a crawl of which a deletion that was cut short has left only the owner."""
    try:
        delete(cluster, name)
    except NotFound:
        _delete_owner(cluster.configured_store(create=False), name)


def _delete_owner(store: "Store", name: str) -> None:
    """This goes last, so that a caller can repeat a deletion that was cut short."""
    from crawler.store.callers import crawls

    crawls.delete(store, name)


def _delete_jobs(cluster: Cluster, store: "Store", name: str) -> None:
    # These import SQLAlchemy, which is slow, and most commands need no store.
    from crawler.store.jobs import definitions, deliveries

    definitions.delete(store, name)
    deliveries.delete(store, name)
    announce_jobs(cluster, store)
