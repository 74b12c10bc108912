"""Starting a run, or continuing the current one, and adding its seeds."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crawler.engine import seeding
from crawler.engine.spilling.spiller import Spiller
from crawler.errors import Conflict
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.service import shedding
from crawler.service.plan import Plan, warn_of_unused_options
from crawler.service.repeating import begins_next_run
from crawler.service.run_changes import (
    check_parsers_remain,
    note_config,
    stop_run,
    updated_run,
    with_spider_reload,
)
from crawler.service.watching import await_finishing, finish_if_due

log = logging.getLogger(__name__)

_FILE_OPTIONS = ("ca_bundle", "cookies")


def open_run(
    cluster: Cluster, plan: Plan, *, new_run: bool, is_run_command: bool, serial: bool = False
) -> Run:
    """Continue the crawl's current run or begin the next. The run cannot finish until its seeding has ended.

    `is_run_command` is false for `seed`, and true for `run` and `crawler.crawl`.
    """
    cluster.redis.refuse_eviction()
    # This is a compare-and-set: `put` fails if another command has replaced the run meanwhile.
    while True:
        current = runs.find(cluster.redis, plan.name)
        status = await_finishing(cluster, current) if current else None
        inherits = False
        if not (current and status) or new_run:
            run = _next_run(cluster, current, plan)
        elif begins_next_run(cluster, current, status, plan, is_run_command=is_run_command):
            inherits = not is_run_command and _only_adds_urls(plan, current)
            run = _next_run(cluster, current, plan, inherits=inherits)
        else:
            run = _continued_run(cluster, current, plan, is_run_command)
        # `seed` adds to a stopped crawl without undoing the stop.
        start = is_run_command or run.state != "stopped"
        replaces = current.id if current else None
        if runs.put(
            cluster.redis,
            run,
            replaces=replaces,
            start=start,
            seeder=plan.seeding_id,
            serial=serial,
            writes_files=is_run_command,
        ):
            break
    keeps_checks = inherits or (run.version and not is_run_command)
    runs.set_checks(
        cluster.redis, run, plan.checks.to_json(status.fields.checks if status and keeps_checks else "")
    )
    return _opened(cluster, run, current, plan, start)


def open_run_with_id(cluster: Cluster, plan: Plan, run_id: str) -> Run:
    """Begin the run with this id, or continue it if it has begun. It never takes a running one's place."""
    cluster.redis.refuse_eviction()
    current = runs.find(cluster.redis, plan.name)
    if current and current.id == run_id:
        run = updated_run(current, plan.spider, current.config.given_options, reread=())
    elif current and not cluster.status(current, hosts=0).has_ended:
        raise Conflict(f"run {current.number} has just been begun")
    else:
        run = replace(_next_run(cluster, current, plan), id=run_id)
    replaces, start = current.id if current else None, run.state != "stopped"
    if not runs.put(cluster.redis, run, replaces=replaces, start=start, seeder=plan.seeding_id):
        raise Conflict("a command has just begun another run")
    runs.set_checks(cluster.redis, run, plan.checks.to_json())
    return _opened(cluster, run, current, plan, start)


def _opened(cluster: Cluster, run: Run, current: Run | None, plan: Plan, start: bool) -> Run:
    """The steps that follow once Redis has the run. `current` is the one that it had before."""
    if not run.version:
        cluster.store_of(run).begin_run(run.name, run.number, run.id, run.config.options.item_key)
    note_config(cluster, run, plan.uses_default_start)
    runs.purge(cluster.redis)
    if current and current.id == run.id:
        shedding.apply_changed_scope(cluster, run, current.config.options)
    elif current:
        _delete_spilled_queue(cluster, current)
    warn_of_unused_options(run.config.spider, run.config.options)
    return replace(run, version=run.version + 1, state="running" if start else run.state)


def _delete_spilled_queue(cluster: Cluster, replaced: Run) -> None:
    # This imports SQLAlchemy, which is slow, and most commands need no store.
    from crawler.store import queue_blocks

    with suppress(StoreError):
        queue_blocks.delete(cluster.store_of(replaced), replaced.id)


def _continued_run(cluster: Cluster, run: Run, plan: Plan, is_run_command: bool) -> Run:
    old, new = run.config.spider, plan.spider.source
    only_adds_urls = not is_run_command and new.kind == "site"
    start_over = "add --new-run to start it over, or give another --name"
    if not only_adds_urls and (old.kind, Path(old.name).name) != (new.kind, Path(new.name).name):
        raise Conflict(f'the crawl "{run.name}" uses {old.name or "the built-in spider"}; {start_over}')
    try:
        if cluster.settings.store and cluster.configured_store(create=False).id != run.config.store_id:
            raise StoreError(f'the crawl "{run.name}" was seeded with another --store')
        if is_run_command:
            cluster.store_of(run)
    except StoreError as error:
        raise Conflict(f"{error}; to crawl into this store, {start_over}") from None
    # `crawlery run` replaces all of the run's flags, while `crawlery seed` changes only those it is given.
    given_options = plan.given_options if is_run_command else run.config.given_options | plan.given_options
    spider = None if only_adds_urls else plan.spider
    check_parsers_remain(cluster, run, spider)
    run = with_spider_reload(run) if is_run_command else run
    return updated_run(
        run, spider, given_options, reread=_FILE_OPTIONS if is_run_command else plan.given_options
    )


def _only_adds_urls(plan: Plan, run: Run) -> bool:
    return plan.spider.source.kind == "site" and run.config.spider.kind != "site"


def _next_run(cluster: Cluster, current: Run | None, plan: Plan, *, inherits: bool = False) -> Run:
    """A run that `inherits` has the current one's spider and flags, since the command gave only URLs."""
    store = cluster.configured_store(create=True)
    config = RunConfig(plan.spider.source, store.id, store.url, start_digest=plan.start_digest)
    run = Run(os.urandom(5).hex(), plan.name, 0, "running", 0, config)
    if current and inherits:
        own = replace(
            current.config, is_reparse=False, source_ended_on_budget=False, identity=config.identity
        )
        own = replace(own, store_id=store.id, store_url=store.url, start_digest=config.start_digest)
        given_options = own.given_options | plan.given_options
        run = updated_run(replace(run, config=own), None, given_options, reread=plan.given_options)
    else:
        run = updated_run(run, plan.spider, plan.given_options, reread=_FILE_OPTIONS)
    if current:
        stop_run(cluster, current)
        # Earlier runs are kept, but a store that is gone must not block a new start.
        with suppress(StoreError):
            cluster.flush(current)
            finish_if_due(cluster, current)
    number = max([current.number if current else 0, *(stored.number for stored in store.runs(plan.name))])
    return replace(run, number=number + 1)


def add_seeds(cluster: Cluster, run: Run, plan: Plan) -> Iterator[tuple[int, int]]:
    """Add the plan's seeds in batches. Yields each batch's size and how many of its seeds were new."""
    spiller = Spiller(cluster.blocks_of(run))
    yield from seeding.add_seeds(
        cluster.redis, run, plan.seeding_id, plan.seeds, plan.cookies, cluster.send, spiller
    )
    for problem in plan.problems:
        log.warning("%s", problem)
