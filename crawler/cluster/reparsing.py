"""Making a reparse the next run of its crawl, in the result store and in Redis."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from crawler.archive import storage
from crawler.archive.reparse import DRAFT_REPLACED, plan_reparse, reparse_into
from crawler.cluster.cluster import Cluster
from crawler.cluster.stored import OpenRun, archive_setup
from crawler.errors import CrawleryError
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.model.record import StoreError
from crawler.reasons import Reason
from crawler.store.store import Store


def reparse(
    cluster: Cluster,
    name: str,
    source: OpenRun,
    *,
    spider_file: str | None,
    arguments: dict[str, str],
    flags: dict[str, Any],
    processes: int,
    progress: Callable[[Mapping[str, int]], None],
) -> Run:
    """Returns the new run. It is hidden until it is whole, so an interrupted reparse changes nothing."""
    store, source_setup = source.store, archive_setup(source, name)
    current = runs.find(cluster.redis, name)
    _check_not_running(cluster, current)
    plan = plan_reparse(store, source.id, source_setup, spider_file, arguments, flags)
    run_id, started = os.urandom(5).hex(), time.monotonic()
    store.begin_draft(name, run_id, plan.options.item_key)
    try:
        # The draft reads its own copy of the archive's index, so the source may be deleted meanwhile.
        storage.copy_archive(store, source.id, run_id)
        storage.save_setup(store, run_id, plan.setup)
        frontier = reparse_into(store, run_id, plan, processes, progress)
        if frontier.stats[f"skipped:{Reason.NOT_ARCHIVED}"] == frontier.counts["discovered"]:
            raise CrawleryError(
                f"the archive of run {source.number} holds none of the seeds; "
                "start the spider from pages that the run fetched with --archive, or give another --run"
            )
        counts = {**frontier.counts, "elapsed": round((time.monotonic() - started) * 1000)}
        counts["duplicate_items"] = store.duplicate_items(run_id)
        spider, setup = plan.spider, plan.setup
        config = RunConfig(
            spider.source,
            store.id,
            store.url,
            spider.options,
            setup.flags,
            setup.spider_path,
            is_reparse=True,
            identity=setup.identity,
        )
        run = _publish(cluster, store, current, Run(run_id, name, 0, "finished", 0, True, config))
        runs.set_counts(cluster.redis, run, counts, frontier.stats)
        runs.purge(cluster.redis)
    except BaseException:
        with suppress(StoreError):
            store.delete_draft(run_id)
        raise
    return run


def _check_not_running(cluster: Cluster, run: Run | None) -> None:
    if run and cluster.status(run, hosts=0).state == "running":
        raise CrawleryError(
            f'the crawl "{run.name}" is running, and a reparse would be its next run; '
            f"wait for it with `{cluster.settings.command('wait', run.name)}`, "
            f"or end it with `{cluster.settings.command('stop', run.name)}`"
        )


def _publish(cluster: Cluster, store: Store, current: Run | None, run: Run) -> Run:
    if current:
        _check_not_running(cluster, current)
        cluster.flush(current)
    numbers = [current.number if current else 0, *(stored.number for stored in store.runs(run.name))]
    run = replace(run, number=max(numbers) + 1)
    if not store.publish_draft(run.id, run.number):
        raise CrawleryError(DRAFT_REPLACED)
    # The run has no seeds in Redis, so it finishes as it starts.
    if not runs.put(cluster.redis, run, replaces=current.id if current else None):
        store.delete_run(run.id)
        raise CrawleryError(f'the crawl "{run.name}" was started over meanwhile; reparse it once that ends')
    return run
