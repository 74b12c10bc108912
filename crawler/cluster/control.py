"""The actions on a crawl: starting, seeding, stopping, resuming, tuning, retrying and deleting it."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawler.cluster import shedding
from crawler.cluster.cluster import Cluster, UnknownCrawl
from crawler.cluster.plan import Plan, check_options
from crawler.engine import seeding
from crawler.engine.spilling.spiller import Spiller
from crawler.errors import CrawleryError, UsageError
from crawler.frontier.discovery import allowed_domains
from crawler.frontier.redis import runs, search
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.http.cookie_files import read_cookie_file
from crawler.http.tls import read_ca_bundle
from crawler.model.record import StoreError
from crawler.model.urls import host_of, resolve
from crawler.reasons import Reason
from crawler.spiders.loading import reload_spider
from crawler.spiders.spider import Spider
from crawler.traps.redis_store import TrapStore
from crawler.traps.retrying import taken_up
from crawler.wording import pluralize

_FILE_OPTIONS = ("ca_bundle", "cookies")


def open_run(
    cluster: Cluster, plan: Plan, *, new_run: bool, is_run_command: bool, serial: bool = False
) -> Run:
    """Continue the crawl's current run or begin the next. The run cannot finish until `seed` has ended.

    `is_run_command` is true for `crawlery run` and `crawler.crawl`, and false for `crawlery seed`.
    """
    cluster.redis.refuse_eviction()
    # This is a compare-and-set: `put` fails if another command has replaced the run meanwhile.
    while True:
        current = runs.find(cluster.redis, plan.name)
        is_over = current and is_run_command and (current.delivered or current.config.is_reparse)
        if current and not (new_run or is_over):
            run = _continued_run(cluster, current, plan, is_run_command)
        else:
            run = _next_run(cluster, current, plan)
        # `seed` adds to a stopped crawl without undoing the stop.
        start = is_run_command or run.state != "stopped"
        replaces = current.id if current else None
        if runs.put(
            cluster.redis, run, replaces=replaces, start=start, seeder=plan.seeding_id, serial=serial
        ):
            break
    if not run.version:
        cluster.store_of(run).begin_run(run.name, run.number, run.id, run.config.options.item_key)
    cluster.save_archive_setup(run, plan.uses_default_start)
    runs.purge(cluster.redis)
    if current and current.id == run.id:
        shedding.apply_changed_scope(cluster, run, current.config.options)
    elif current:
        _delete_spilled_queue(cluster, current)
    return replace(run, version=run.version + 1, state="running" if start else run.state)


def _delete_spilled_queue(cluster: Cluster, replaced: Run) -> None:
    # This imports SQLAlchemy, which is slow, and most actions need no store.
    from crawler.store import queue_blocks

    with suppress(StoreError):
        queue_blocks.delete(cluster.store_of(replaced), replaced.id)


def _continued_run(cluster: Cluster, run: Run, plan: Plan, is_run_command: bool) -> Run:
    old, new = run.config.spider, plan.spider.source
    only_adds_urls = not is_run_command and new.kind == "site"
    start_over = "add --new-run to start it over, or give another --name"
    if run.config.is_reparse:
        raise CrawleryError(
            f'run {run.number} of "{run.name}" is a reparse, and takes no seeds; {start_over}'
        )
    if not only_adds_urls and (old.kind, Path(old.name).name) != (new.kind, Path(new.name).name):
        raise CrawleryError(f'the crawl "{run.name}" uses {old.name or "the built-in spider"}; {start_over}')
    try:
        if cluster.settings.store and cluster.configured_store(create=False).id != run.config.store_id:
            raise StoreError(f'the crawl "{run.name}" was seeded with another --store')
        if is_run_command:
            cluster.store_of(run)
    except StoreError as error:
        raise CrawleryError(f"{error}; to crawl into this store, {start_over}") from None
    # `crawlery run` replaces all of the run's flags, while `crawlery seed` changes only those it is given.
    flags = plan.flags if is_run_command else run.config.flags | plan.flags
    spider = None if only_adds_urls else plan.spider
    _check_parsers_remain(cluster, run, spider)
    run = _reloading_spider(run) if is_run_command else run
    return _updated_run(run, spider, flags, reread=_FILE_OPTIONS if is_run_command else plan.flags)


def _check_parsers_remain(cluster: Cluster, run: Run, spider: Spider | None) -> None:
    """Refuse an edit of the spider that would fail the requests that are waiting."""
    if spider is None or spider.source.digest == run.config.spider.digest:
        return
    missing = [
        f'"{name}" ({pluralize(count, "request")})'
        for name, count in sorted(
            search.count_parsers(cluster.redis, run, cluster.blocks_of(run).read).items()
        )
        # A name in brackets stands for a sitemap or a file, which no parser gets.
        if not (name.startswith("(") or spider.has_parser(name))
    ]
    if missing:
        raise CrawleryError(
            f'{spider.source.name} lacks a parser that the crawl "{run.name}" still has requests for: '
            f"{', '.join(missing)}; keep the old name until the run has finished, "
            "or start over with `crawlery run --new-run`"
        )


def _reloading_spider(run: Run) -> Run:
    return replace(run, config=replace(run.config, spider_reloads=run.config.spider_reloads + 1))


def _next_run(cluster: Cluster, current: Run | None, plan: Plan) -> Run:
    store = cluster.configured_store(create=True)
    config = RunConfig(plan.spider.source, store.id, store.url)
    run = Run(os.urandom(5).hex(), plan.name, 0, "running", 0, False, config)
    run = _updated_run(run, plan.spider, plan.flags, reread=_FILE_OPTIONS)
    if current:
        stop(cluster, current)
        # Earlier runs are kept, but a store that is gone must not block a new start.
        with suppress(StoreError):
            cluster.flush(current)
    number = max([current.number if current else 0, *(stored.number for stored in store.runs(plan.name))])
    return replace(run, number=number + 1)


def _updated_run(run: Run, spider: Spider | None, flags: dict[str, Any], *, reread: Collection[str]) -> Run:
    """`reread` names the options whose files are read again."""
    config = replace(run.config, flags=flags)
    if spider:
        path = str(spider.path) if spider.path else None
        config = replace(config, spider=spider.source, spider_options=spider.options, spider_path=path)
    old, new = run.config.options, config.options
    # This raises if an allowed domain is not valid.
    allowed_domains(new)
    if "ca_bundle" in reread:
        config = replace(config, ca_pem=read_ca_bundle(new.ca_bundle) if new.ca_bundle else None)
    if "cookies" in reread:
        config = replace(
            config, local_storage=read_cookie_file(new.cookies).local_storage if new.cookies else {}
        )
    # A run that is not in Redis yet has version 0.
    if run.version and (new.dedup, new.bloom_error_rate) != (old.dedup, old.bloom_error_rate):
        raise UsageError(
            f'the crawl "{run.name}" was started with --dedup {old.dedup} --bloom-error-rate '
            f"{old.bloom_error_rate:g}, which cannot change within a run; keep them, or add --new-run"
        )
    if run.version and set(new.item_key) != set(old.item_key):
        given = " ".join(f"--item-key {name}" for name in old.item_key) or "no --item-key"
        raise UsageError(
            f'the crawl "{run.name}" was started with {given}, which cannot change within a run; '
            "keep to that, or add --new-run"
        )
    if run.version and (set(new.ignore_param), new.sort_params) != (set(old.ignore_param), old.sort_params):
        raise UsageError(
            f'--ignore-param and --sort-params cannot change within a run of "{run.name}", '
            "since pages that it has fetched would come again; "
            "keep them as they were, or add --new-run"
        )
    return replace(run, config=config)


def seed(cluster: Cluster, run: Run, plan: Plan) -> Iterator[tuple[int, int]]:
    """Add the plan's seeds in batches. Yields each batch's size and how many of its seeds were new."""
    spiller = Spiller(cluster.blocks_of(run))
    return seeding.add_seeds(
        cluster.redis, run, plan.seeding_id, plan.seeds, plan.cookies, cluster.send, spiller
    )


def workers_reach_store(cluster: Cluster, run: Run) -> bool:
    """Whether some worker can open the run's store. This waits a few seconds for one to try."""
    deadline = time.monotonic() + 4
    while (status := cluster.status(run, hosts=0)).state == "running" and not status.store_reached:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def stop(cluster: Cluster, run: Run) -> int:
    """Stop the run, and return how many tasks were revoked."""
    revoked = 0
    for tokens in runs.stop(cluster.redis, run):
        cluster.broker.revoke(tokens)
        revoked += len(tokens)
    return revoked


def resume(cluster: Cluster, run: Run, flags: dict[str, Any]) -> Run:
    """Restart the run with these flags changed. The spider is reloaded if its file is on this machine."""
    cluster.redis.refuse_eviction()
    spider, source, old_options = None, run.config.spider, run.config.options
    if any(Path(name).is_file() for name in (run.config.spider_path, source.name) if name):
        spider = reload_spider(source, run.config.spider_path)
        check_options(spider, run.config.flags | flags)
    _check_parsers_remain(cluster, run, spider)
    run = _updated_run(_reloading_spider(run), spider, run.config.flags | flags, reread=flags)
    if flags.get("cookies"):
        cookies = read_cookie_file(flags["cookies"]).cookies
        list(seeding.add_seeds(cluster.redis, run, "resume", (), cookies, cluster.send))
    _save_run(cluster, run, start=True)
    cluster.save_archive_setup(run)
    runs.end_stale_seeding(cluster.redis, run)
    shedding.apply_changed_scope(cluster, run, old_options)
    return run


def tune(cluster: Cluster, run: Run, flags: dict[str, Any]) -> None:
    """Change options in place. A crawl that had reached --max-pages resumes if that is raised."""
    changed = _updated_run(run, None, run.config.flags | flags, reread=())
    _save_run(cluster, changed, start=run.state == "finished" and "max_pages" in flags)


def tune_host(
    cluster: Cluster,
    run: Run,
    host: str,
    flags: dict[str, Any],
    *,
    paused: bool | None,
    dropped: bool | None,
) -> None:
    """Change one host's options. Its name comes from `spelled_host`."""
    if "max_pages" in flags:
        raise UsageError("--max-pages is for the whole crawl; to end one host, use --host HOST --drop")
    runs.tune_host(cluster.redis, run, host, flags, paused=paused, dropped=dropped)
    # The workers skip a dropped host's requests, but they start nothing while Redis is full.
    if dropped and cluster.redis.is_full():
        shedding.drop_host(cluster, run, host)


def spelled_host(typed: str) -> str:
    """A host's name as the frontier spells it."""
    if not (url := resolve(typed if "://" in typed else f"http://{typed}")):
        raise UsageError(f'--host is "{typed}", but must be a host like example.com')
    return host_of(url)


def _save_run(cluster: Cluster, run: Run, *, start: bool) -> None:
    if not runs.put(cluster.redis, run, replaces=run.id, start=start):
        raise UnknownCrawl(f'the crawl "{run.name}" was deleted or started over')


def retry(cluster: Cluster, run: Run, reason: str | None, host: str | None) -> int:
    """Queue the failed requests again, and return how many there were."""
    # This imports SQLAlchemy, which is slow, and most actions need no store.
    from crawler.store.queries import failures

    if run.config.is_reparse:
        raise CrawleryError(
            f'run {run.number} of "{run.name}" is a reparse, which fetches nothing; '
            "mend the spider and reparse again, or crawl again with --archive"
        )
    found = failures(cluster.flush(run), run.id, reason, host)
    found = taken_up(found, TrapStore(cluster.redis, run.id)) if reason == Reason.TRAP else found
    return seeding.requeue_failed(cluster.redis, run, found, cluster.send)


def delete(cluster: Cluster, name: str) -> str | None:
    """Remove a crawl and the results of all its runs. If the store cannot be opened, return the reason."""
    run = runs.find(cluster.redis, name)
    try:
        store, problem = cluster.store_of(run) if run else cluster.configured_store(create=False), None
    except StoreError as error:
        store, problem = None, str(error)
    stored_runs = store.runs(name) if store else []
    if run or not stored_runs:
        run = cluster.find(name)
        stop(cluster, run)
        runs.delete(cluster.redis, run)
    if store:
        for stored_run in stored_runs:
            store.delete_run(stored_run.id)
    return problem
