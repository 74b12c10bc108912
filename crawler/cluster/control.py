"""Starting, steering and deleting crawls."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawler.cluster.cluster import Cluster, UnknownCrawl
from crawler.cluster.plan import Plan, check_options
from crawler.engine import seeding
from crawler.errors import CrawleryError, UsageError
from crawler.frontier import runs
from crawler.frontier.discovery import allowed_domains
from crawler.frontier.runs import Run, RunConfig
from crawler.http.cookies import read_cookie_file
from crawler.http.tls import read_ca_bundle
from crawler.model.record import StoreError
from crawler.model.urls import host_of, resolve
from crawler.spiders.loading import load_spider
from crawler.spiders.spider import Spider


def open_run(cluster: Cluster, plan: Plan, *, new_run: bool, drives: bool, serial: bool = False) -> Run:
    """The run that a plan's seeds go into, held open for them. `drives` is `run` as against `seed`."""
    while True:
        current = runs.find(cluster.redis, plan.name)
        if current and not new_run and not (drives and (current.delivered or current.config.is_reparse)):
            run = _continued(cluster, current, plan, drives)
        else:
            run = _next_run(cluster, current, plan)
        # `seed` adds to a stopped crawl without undoing the stop.
        start = drives or run.state != "stopped"
        replaces = current.id if current else None
        if runs.put(cluster.redis, run, replaces=replaces, start=start, seeder=plan.seeder, serial=serial):
            break
    if not run.version:
        cluster.store_of(run).begin_run(run.name, run.number, run.id)
    _remember(cluster, run, plan.own_start)
    runs.purge(cluster.redis)
    return replace(run, version=run.version + 1, state="running" if start else run.state)


def _remember(cluster: Cluster, run: Run, own_start: bool | None = None) -> None:
    if run.config.options.archive:
        from crawler.cluster.stored import remember_setup

        remember_setup(cluster, run, own_start)


def _continued(cluster: Cluster, run: Run, plan: Plan, drives: bool) -> Run:
    old, new = run.config.spider, plan.spider.source
    adds_urls = not drives and new.kind == "site"
    start_over = "add --new-run to start it over, or give another --name"
    if run.config.is_reparse:
        raise CrawleryError(
            f'run {run.number} of "{run.name}" is a reparse, and takes no seeds; {start_over}'
        )
    if not adds_urls and (old.kind, Path(old.name).name) != (new.kind, Path(new.name).name):
        raise CrawleryError(f'the crawl "{run.name}" uses {old.name or "the built-in spider"}; {start_over}')
    try:
        if cluster.settings.store and cluster.own_store(create=False).id != run.config.store_id:
            raise StoreError(f'the crawl "{run.name}" was seeded with another --store')
        if drives:
            cluster.store_of(run)
    except StoreError as error:
        raise CrawleryError(f"{error}; to crawl into this store, {start_over}") from None
    # `run` means its command line and nothing else; `seed` changes only what it is given.
    flags = plan.flags if drives else run.config.flags | plan.flags
    return _changed(
        run, None if adds_urls else plan.spider, flags, reread=drives or "ca_bundle" in plan.flags
    )


def _next_run(cluster: Cluster, current: Run | None, plan: Plan) -> Run:
    store = cluster.own_store(create=True)
    config = _configured(
        RunConfig(plan.spider.source, store.id, store.url), plan.spider, plan.flags, reread=True
    )
    if current:
        stop(cluster, current)
        # Earlier runs are kept, but a store that is gone must not block a new start.
        with suppress(StoreError):
            cluster.flush(current)
    number = max([current.number if current else 0, *(run.number for run in store.runs(plan.name))]) + 1
    return Run(os.urandom(5).hex(), plan.name, number, "running", 0, False, config)


def _configured(
    config: RunConfig, spider: Spider | None, flags: dict[str, Any], *, reread: bool
) -> RunConfig:
    config = replace(config, flags=flags)
    if spider:
        path = str(spider.path) if spider.path else None
        config = replace(config, spider=spider.source, spider_options=spider.options, spider_path=path)
    allowed_domains(config.options)
    if reread:
        bundle = config.options.ca_bundle
        config = replace(config, ca_pem=read_ca_bundle(bundle) if bundle else None)
    return config


def _changed(run: Run, spider: Spider | None, flags: dict[str, Any], *, reread: bool) -> Run:
    config, old = _configured(run.config, spider, flags, reread=reread), run.config.options
    if (config.options.dedup, config.options.bloom_error_rate) != (old.dedup, old.bloom_error_rate):
        raise UsageError(
            f'the crawl "{run.name}" was started with --dedup {old.dedup} --bloom-error-rate '
            f"{old.bloom_error_rate:g}, which cannot change within a run; keep them, or add --new-run"
        )
    return replace(run, config=config)


def seed(cluster: Cluster, run: Run, plan: Plan) -> Iterator[tuple[int, int]]:
    """Stream the plan's seeds in, giving for each batch its size and how many were new."""
    return seeding.add_seeds(cluster.redis, run, plan.seeder, plan.seeds, plan.cookies, cluster.send)


def workers_reach_store(cluster: Cluster, run: Run) -> bool:
    """Gives the workers a moment to try."""
    deadline = time.monotonic() + 4
    while (status := cluster.status(run, hosts=0)).state == "running" and not status.store_reached:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def stop(cluster: Cluster, run: Run) -> int:
    """Returns how many tasks were revoked."""
    revoked = 0
    for tokens in runs.stop(cluster.redis, run):
        cluster.broker.revoke(tokens)
        revoked += len(tokens)
    return revoked


def resume(cluster: Cluster, run: Run, flags: dict[str, Any]) -> Run:
    """Carry on, with these options changed, and with the spider as it now is, if it is on this machine."""
    spider, source = None, run.config.spider
    places = [Path(place) for place in (run.config.spider_path, source.name) if place]
    if path := next((place for place in places if place.is_file()), None):
        spider = load_spider(path)
        spider.source = replace(spider.source, name=source.name)
        check_options(spider, run.config.flags | flags)
    run = _changed(run, spider, run.config.flags | flags, reread="ca_bundle" in flags)
    if flags.get("cookies"):
        cookies = read_cookie_file(flags["cookies"])
        list(seeding.add_seeds(cluster.redis, run, "resume", (), cookies, cluster.send))
    _put(cluster, run, start=True)
    _remember(cluster, run)
    runs.end_stale_seeding(cluster.redis, run)
    return run


def tune(cluster: Cluster, run: Run, flags: dict[str, Any]) -> None:
    """Change options in place. A crawl that finished on its budget goes on if the new one is higher."""
    changed = _changed(run, None, run.config.flags | flags, reread=False)
    _put(cluster, changed, start=run.state == "finished" and "max_pages" in flags)


def tune_host(
    cluster: Cluster,
    run: Run,
    typed: str,
    flags: dict[str, Any],
    *,
    paused: bool | None,
    dropped: bool | None,
) -> str:
    """Returns the host as the frontier knows it."""
    if "max_pages" in flags:
        raise UsageError("--max-pages is for the whole crawl; to end one host, use --host HOST --drop")
    if not (url := resolve(typed if "://" in typed else f"http://{typed}")):
        raise UsageError(f'--host is "{typed}", but must be a host like example.com')
    runs.tune_host(cluster.redis, run, host_of(url), flags, paused=paused, dropped=dropped)
    return host_of(url)


def _put(cluster: Cluster, run: Run, *, start: bool) -> None:
    if not runs.put(cluster.redis, run, replaces=run.id, start=start):
        raise UnknownCrawl(f'the crawl "{run.name}" was deleted or started over')


def retry(cluster: Cluster, run: Run, reason: str | None, host: str | None) -> int:
    from crawler.store.queries import failures

    if run.config.is_reparse:
        raise CrawleryError(
            f'run {run.number} of "{run.name}" is a reparse, which fetches nothing; '
            "mend the spider and reparse again, or crawl again with --archive"
        )
    found = failures(cluster.flush(run), run.id, reason, host)
    return seeding.requeue_failed(cluster.redis, run, found, cluster.send)


def delete(cluster: Cluster, name: str) -> str | None:
    """Remove a crawl and the results of all its runs. Returns why results were left, if they were."""
    run = runs.find(cluster.redis, name)
    try:
        store, problem = cluster.store_of(run) if run else cluster.own_store(create=False), None
    except StoreError as error:
        store, problem = None, str(error)
    stored = store.runs(name) if store else []
    if run or not stored:
        run = cluster.find(name)
        stop(cluster, run)
        runs.delete(cluster.redis, run)
    if store:
        for old in stored:
            store.delete_run(old.id)
    return problem
