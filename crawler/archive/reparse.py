"""Running a spider over an archived run, into a new run of the same result store."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crawler.archive import storage
from crawler.archive.recording import WITHHELD, blank_capture
from crawler.archive.reparse_pool import ReparsePool
from crawler.archive.storage import RunSetup
from crawler.errors import CrawleryError, UsageError
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Claim, Outcome
from crawler.frontier.redis.layout import BATCH
from crawler.model.record import Commit, StoreError
from crawler.model.request import Request
from crawler.options import Options, validate_options
from crawler.spiders.loading import load_spider, site_spider
from crawler.spiders.spider import Spider
from crawler.store.store import Store, estimated_bytes

DRAFT_REPLACED = "another command deleted this reparse, or began one of its own; run it again"

# Read-ahead limits: the pages waiting for each process, and the total size of their stored bodies.
_PAGES_AHEAD = 8
_BYTES_AHEAD = 16_000_000
_BATCH_BYTES = 4_000_000


@dataclass(frozen=True)
class ReparsePlan:
    spider: Spider
    options: Options
    seeds: Iterable[Request]
    # What the new run stores about itself, so that it can be reparsed in turn.
    setup: RunSetup


def plan_reparse(
    store: Store,
    source_id: str,
    source: RunSetup,
    spider_file: str | None,
    arguments: dict[str, str],
    flags: dict[str, Any],
) -> ReparsePlan:
    spider = load_spider(Path(spider_file)) if spider_file else _spider_of(source)
    flags = source.flags | flags | {"archive": True}
    options = Options(**validate_options(spider.options | flags, "the run's stored options"))
    # Rendered pages come from the archive, so no browser is needed.
    spider.needs_browser = False
    spider.check(replace(options, render=False))

    is_another_spider = Path(spider.source.name).name != Path(source.spider).name
    uses_start = bool(arguments or (spider.has_start and (is_another_spider or source.own_start)))
    seeds = spider.start(arguments) if uses_start else _stored_seeds(store, source_id, spider)
    path = str(spider.path) if spider.path else None
    return ReparsePlan(
        spider, options, seeds, RunSetup(flags, spider.source.name, path, uses_start and not arguments)
    )


def _spider_of(setup: RunSetup) -> Spider:
    if not setup.spider:
        return site_spider()
    for path in filter(None, (setup.spider_path, setup.spider)):
        if os.path.isfile(path):
            return load_spider(Path(path))
    raise CrawleryError(f"the run's spider {setup.spider} is not here; give its path after the crawl's name")


def _stored_seeds(store: Store, run_id: str, spider: Spider) -> Iterator[Request]:
    for capture in storage.seeds_of(store, run_id):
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


def reparse_into(
    store: Store,
    run_id: str,
    plan: ReparsePlan,
    processes: int,
    progress: Callable[[Mapping[str, int]], None],
) -> MemoryFrontier:
    """Fill a run with the results of parsing its own archive. Returns the frontier, which has the counts."""
    # These budgets protect a site or Redis, and a reparse uses neither.
    unlimited = replace(plan.options, max_pages=None, max_pages_per_host=None, max_queued=None)
    frontier = MemoryFrontier(plan.seeds, unlimited)
    batch: list[Commit] = []
    size = 0
    with closing(ReparsePool(processes, plan.spider, plan.options)) as pool:
        for commit in _commits(store, run_id, frontier, pool):
            batch.append(commit)
            size += estimated_bytes(commit)
            if len(batch) >= BATCH or size >= _BATCH_BYTES:
                _write(store, run_id, batch)
                batch, size = [], 0
                progress(frontier.counts)
    _write(store, run_id, batch)
    return frontier


def _commits(store: Store, run_id: str, frontier: MemoryFrontier, pool: ReparsePool) -> Iterator[Commit]:
    """Pages are parsed in parallel but committed in order, so the result does not depend on timing."""
    pending: deque[tuple[Claim, int, Future[Outcome]]] = deque()

    def has_capacity() -> bool:
        fits = len(pending) < pool.size or sum(size for _, size, _ in pending) < _BYTES_AHEAD
        return fits and len(pending) < _PAGES_AHEAD * pool.size

    while True:
        while has_capacity() and (task := frontier.next_task()) and (claim := frontier.claim(task)):
            capture = storage.find_capture(store, run_id, blank_capture(claim.queued))
            pending.append((claim, len(capture.packed) if capture else 0, pool.submit(claim, capture)))
        if not pending:
            return
        claim, _, outcome = pending.popleft()
        frontier.commit(claim, outcome.result())
        yield frontier.outbox.popleft()


def _write(store: Store, run_id: str, batch: list[Commit]) -> None:
    if not store.write(run_id, batch):
        raise StoreError(DRAFT_REPLACED)
