"""A reparse from end to end: its spider and seeds, and making its result the crawl's next run."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from crawler.archive import storage
from crawler.archive.capturing import WITHHELD
from crawler.archive.reparse import replayed, store_all
from crawler.archive.replay import NOT_ARCHIVED
from crawler.archive.storage import Setup
from crawler.cluster.cluster import Cluster
from crawler.cluster.stored import Stored, archive_setup
from crawler.errors import CrawleryError, UsageError
from crawler.frontier import runs
from crawler.frontier.runs import Run, RunConfig
from crawler.frontier.tally import Tally, put_tally
from crawler.model.record import StoreError
from crawler.model.request import Request
from crawler.options import Options, checked
from crawler.spiders.loading import load_spider, site_spider
from crawler.spiders.spider import Spider


def reparse(
    cluster: Cluster,
    name: str,
    source: Stored,
    *,
    spider_file: str | None,
    arguments: dict[str, str],
    flags: dict[str, Any],
    processes: int,
    progress: Callable[[Tally], None],
) -> Run:
    """The new run. Until it is whole, no other command sees it, and the crawl is as it was."""
    store, old = source.store, archive_setup(source, name)
    current = runs.find(cluster.redis, name)
    _check_idle(cluster, current)
    spider = _spider(old, spider_file)
    flags = old.flags | flags | {"archive": True}
    options = _options(spider, flags)
    seeds, own_start = _seeds(source, old, spider, arguments)
    setup = Setup(flags, spider.source.name, str(spider.path) if spider.path else None, own_start)

    run_id, started = os.urandom(5).hex(), time.monotonic()
    store.begin_draft(name, run_id)
    try:
        storage.share(store, source.id, run_id)
        storage.save_setup(store, run_id, setup)
        # From the draft's own share, which stays as it is whatever becomes of the old run.
        with closing(replayed(store, run_id, seeds, spider, options, processes)) as results:
            for tally in store_all(store, run_id, results):
                progress(tally)
        _check_answered(tally, source)
        tally.counts["elapsed"] = round((time.monotonic() - started) * 1000)
        config = RunConfig(
            spider.source, store.id, store.url, spider.options, flags, setup.spider_path, is_reparse=True
        )
        return _publish(cluster, source, current, Run(run_id, name, 0, "finished", 0, True, config), tally)
    except BaseException:
        with suppress(StoreError):
            store.delete_draft(run_id)
        raise


def _check_idle(cluster: Cluster, run: Run | None) -> None:
    if run and cluster.status(run, hosts=0).state == "running":
        raise CrawleryError(
            f'the crawl "{run.name}" is running, and a reparse would be its next run; '
            f"wait for it with `{cluster.settings.command('wait', run.name)}`, "
            f"or end it with `{cluster.settings.command('stop', run.name)}`"
        )


def _spider(setup: Setup, given: str | None) -> Spider:
    if given:
        return load_spider(Path(given))
    if not setup.spider:
        return site_spider()
    for place in filter(None, (setup.spider_path, setup.spider)):
        if os.path.isfile(place):
            return load_spider(Path(place))
    raise CrawleryError(f"the run's spider {setup.spider} is not here; give its path after the crawl's name")


def _options(spider: Spider, flags: dict[str, Any]) -> Options:
    options = Options(**checked(spider.options | flags, "the run's stored options"))
    # Rendered pages come from the archive, so no browser is needed.
    spider.needs_browser = False
    spider.check(replace(options, render=False))
    return options


def _seeds(
    source: Stored, setup: Setup, spider: Spider, arguments: dict[str, str]
) -> tuple[Iterable[Request], bool]:
    """The seeds, and whether they are the spider's start with no arguments."""
    is_another = Path(spider.source.name).name != Path(setup.spider).name
    if arguments or (spider.has_start and (is_another or setup.own_start)):
        return spider.start(arguments), not arguments
    return _stored_seeds(source, spider), False


def _stored_seeds(source: Stored, spider: Spider) -> Iterator[Request]:
    for capture in storage.seeds_of(source.store, source.id):
        extras = dict(capture.seed or {})
        if extras.pop(WITHHELD, False):
            raise UsageError(
                f"the seed {capture.url} had arguments or a body, which may be secret and are not kept; "
                "give the crawl's --arg again, and the spider's start will make it"
            )
        seed = Request.restore(capture.url, extras)
        if not spider.has_parser(seed.parser):
            raise UsageError(
                f"the seed {capture.url} is for {seed.parser}(page), which the spider lacks; "
                "define it, or give the crawl's --arg again to use the spider's start"
            )
        yield seed


def _check_answered(tally: Tally, source: Stored) -> None:
    if tally.stats[f"skipped:{NOT_ARCHIVED}"] == tally.counts["discovered"]:
        raise CrawleryError(
            f"the archive of run {source.number} holds none of the seeds; "
            "start the spider from pages that the run fetched with --archive, or give another --run"
        )


def _publish(cluster: Cluster, source: Stored, current: Run | None, run: Run, tally: Tally) -> Run:
    store, redis = source.store, cluster.redis
    if current:
        _check_idle(cluster, current)
        cluster.flush(current)
    numbers = [current.number if current else 0, *(one.number for one in store.runs(run.name))]
    run = replace(run, number=max(numbers) + 1)
    if not store.publish(run.id, run.number):
        raise CrawleryError("another command deleted this reparse, or began one of its own; run it again")
    # With no seeds, it finishes as it starts.
    if not runs.put(redis, run, replaces=current.id if current else None):
        store.delete_run(run.id)
        raise CrawleryError(f'the crawl "{run.name}" was started over meanwhile; reparse it once that ends')
    put_tally(redis, run.id, tally)
    runs.purge(redis)
    return run
