"""Making a reparse the next run of its crawl. This is a command of the feature `archive`."""

import logging
import os
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, CrawleryError, UsageError
from crawler.features.archive import storage
from crawler.features.archive.reparse import DRAFT_REPLACED, plan_reparse, reparse_into
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.model.record import StoreError, Written
from crawler.options import validate_options
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.runtime.machine import cpu_count
from crawler.service import outputs
from crawler.service.definition import Checks, OneOrMore, Text, as_strings
from crawler.service.ending import raise_if_failed, write_outputs
from crawler.service.jobs.settling import settle
from crawler.service.plan import warn_of_unused_options
from crawler.service.publishing import published_number
from crawler.service.queries.summary import Summary, summarise
from crawler.service.saved_definition import find_saved
from crawler.service.stored import archive_setup, find_stored
from crawler.service.watching import RunWatcher
from crawler.spiders.spider import Spider
from crawler.store import snapshots
from crawler.store.changes import compare_runs
from crawler.store.open_run import OpenRun
from crawler.store.run_setup import save_setup
from crawler.store.store import Store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reparsed:
    source_run: int
    summary: Summary
    written: list[Written]
    # How the items differ from the source run's: by kind of change, by field, and as in `RunChanges`.
    totals: Counter[str]
    changed_fields: Counter[str]
    unchecked: int


def reparse(
    cluster: Cluster,
    name: str,
    spider: Text | Spider | None = None,
    *,
    output: OneOrMore = None,
    run: int | None = None,
    arguments: Mapping[str, str] | None = None,
    key: OneOrMore = None,
    content: str | None = None,
    chunks: int | None = None,
    extract: str | None = None,
    item_key: OneOrMore = None,
    workers: int | None = None,
    min_items: int | None = None,
    max_failed: int | None = None,
    strict: bool | None = None,
    progress: Callable[[Mapping[str, int]], None] = lambda counts: None,
    on_result: Callable[[Reparsed], None] = lambda result: None,
) -> Reparsed:
    """Run a new or edited spider over what the archive kept, as a new run.

    `on_result` is called even for a run that is held back, before the error is raised.
    """
    checks = Checks(min_items, max_failed, strict)
    given = {"content": content, "chunks": chunks, "extract": extract, "item_key": item_key}
    given_options = validate_options({option: value for option, value in given.items() if value})
    if workers is not None and workers < 1:
        raise UsageError(f"--workers is {workers}, but must be at least 1")
    outputs.check(name, targets := as_strings(output, "output"))
    source, given_spider = find_stored(cluster, name, run), _given_spider(cluster, name, spider)
    if source.loss:
        raise Conflict(
            f"run {source.number} has lost results; reparse an earlier one with --run, or crawl again"
        )
    if run and (published := published_number(source.store.runs(name))) and published > source.number:
        log.warning(
            "if this reparse of run %d is healthy, it is published in place of run %d", run, published
        )
    new = _make_run(
        cluster, source, given_spider, dict(arguments or {}), given_options, workers or cpu_count(), progress
    )
    warn_of_unused_options(new.config.spider, new.config.options)
    runs.set_checks(cluster.redis, new, checks.to_json())
    *_, status = RunWatcher(cluster, new).poll_until_ended()
    summary = summarise(cluster, new, status)
    written = list(write_outputs(OpenRun.of(new, source.store, status), status, summary, targets))
    settled = settle(cluster, source.store, name, has_workers=bool(status.workers))
    settled.warn_of_failures()
    written += settled.written
    try:
        differences = _differences(source, new, as_strings(key, "key"))
    except UsageError as error:
        # The new run is already stored, so a mistyped --key must not fail the command.
        log.warning(
            "matching items by %s, since %s",
            "--item-key" if new.config.options.item_key else "their page",
            error,
        )
        differences = _differences(source, new, ())
    on_result(result := Reparsed(source.number, summary, written, *differences))
    raise_if_failed(status, summary)
    return result


def _given_spider(cluster: Cluster, name: str, spider: Text | Spider | None) -> str | Spider | None:
    if spider:
        return spider if isinstance(spider, Spider) else str(spider)
    saved, _ = find_saved(cluster, name)
    return saved.stored_spider() if saved else None


def _differences(source: OpenRun, run: Run, keys: Sequence[str]) -> tuple[Counter[str], Counter[str], int]:
    totals, changed_fields = Counter[str](), Counter[str]()
    with (
        snapshots.snapshot(source.store, source.id) as old,
        snapshots.snapshot(source.store, run.id) as new,
        compare_runs(old, new, new_is_complete=True, keys=keys) as comparison,
    ):
        for change in comparison.changes():
            totals[change.change] += 1
            changed_fields.update(change.fields)
    return totals, changed_fields, comparison.unchecked


def _make_run(
    cluster: Cluster,
    source: OpenRun,
    given_spider: str | Spider | None,
    arguments: dict[str, str],
    given_options: dict[str, Any],
    processes: int,
    progress: Callable[[Mapping[str, int]], None],
) -> Run:
    """Returns the new run. It is hidden until it is whole, so an interrupted reparse changes nothing."""
    name, store, source_setup = source.name, source.store, archive_setup(source)
    current = runs.find(cluster.redis, name)
    _check_not_running(cluster, current)
    plan = plan_reparse(store, source.id, source_setup, given_spider, arguments, given_options)
    is_source_complete = _was_complete(source)
    run_id, started = os.urandom(5).hex(), time.monotonic()
    store.begin_draft(name, run_id, plan.options.item_key)
    try:
        # The draft reads its own copy of the archive's index, so the source may be deleted meanwhile.
        storage.copy_archive(store, source.id, run_id)
        save_setup(store, run_id, plan.setup)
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
            setup.given_options,
            setup.spider_path,
            is_reparse=True,
            source_ended_on_budget=not is_source_complete,
            identity=setup.identity,
        )
        run = _reveal(cluster, store, current, Run(run_id, name, 0, "finished", 0, config))
        runs.set_counts(cluster.redis, run, counts, frontier.stats)
        runs.purge(cluster.redis)
    except BaseException:
        with suppress(StoreError):
            store.delete_draft(run_id)
        raise
    return run


def _was_complete(run: OpenRun) -> bool:
    """A reparse is always stored as complete, so its verdict has to say whether its own source was."""
    if health := health_of(run):
        return not health.coverage.ended_on_budget
    return any(one.id == run.id and one.complete for one in run.store.runs(run.name))


def _check_not_running(cluster: Cluster, run: Run | None) -> None:
    if run and cluster.status(run, hosts=0).state == "running":
        raise Conflict(
            f'the crawl "{run.name}" is running, and a reparse would be its next run; '
            f"wait for it with `{cluster.settings.command('wait', run.name)}`, "
            f"or end it with `{cluster.settings.command('stop', run.name)}`"
        )


def _reveal(cluster: Cluster, store: Store, current: Run | None, run: Run) -> Run:
    if current:
        _check_not_running(cluster, current)
        cluster.flush(current)
    numbers = [current.number if current else 0, *(stored.number for stored in store.runs(run.name))]
    run = replace(run, number=max(numbers) + 1)
    if not store.reveal_draft(run.id, run.number):
        raise Conflict(DRAFT_REPLACED)
    # The run has no seeds in Redis, so it finishes as it starts.
    if not runs.put(cluster.redis, run, replaces=current.id if current else None):
        store.delete_run(run.id)
        raise Conflict(f'the crawl "{run.name}" was started over meanwhile; reparse it once that ends')
    return run
