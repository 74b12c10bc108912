"""Running a spider over an archived run, into a new run of the same result store."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from crawler.engine.worker.dedicated import DedicatedSpider
from crawler.errors import UsageError
from crawler.features.archive import storage
from crawler.features.archive.recording import WITHHELD, stored_response
from crawler.features.archive.reparse_pool import ReparsePool
from crawler.features.archive.replay import archived_download
from crawler.frontier.identity import IdentityRules, identity_rules
from crawler.frontier.memory import MemoryFrontier
from crawler.frontier.protocol import Claim, Outcome
from crawler.frontier.redis.layout import BATCH
from crawler.model.capture import Capture
from crawler.model.download import Download
from crawler.model.queued_request import QueuedRequest, hop_id_after
from crawler.model.record import Commit, StoreError
from crawler.model.request import Request
from crawler.options import WITHOUT_BROWSER, Options, validate_options
from crawler.spiders.adapters import split_named_target
from crawler.spiders.loading import load_spider, site_spider
from crawler.spiders.seeds.lengths import MAX_SEED_LENGTH, within_length
from crawler.spiders.spider import Spider
from crawler.store.run_setup import RunSetup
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
    given_spider: str | Spider | None,
    arguments: dict[str, str],
    given_options: dict[str, Any],
) -> ReparsePlan:
    if isinstance(given_spider, str):
        given_spider = load_spider(given_spider, arguments)
    spider = given_spider or _spider_of(source, arguments)
    given_options = source.given_options | given_options | {"archive": True}
    options = Options(**validate_options(spider.options | given_options, "the run's stored options"))
    # Rendered pages come from the archive, so no browser is needed.
    spider.needs_browser = False
    spider.check(replace(options, **WITHOUT_BROWSER))

    is_another_spider = Path(spider.source.name).name != Path(source.spider).name
    uses_start = bool(arguments or (spider.has_start and (is_another_spider or source.own_start)))
    if uses_start:
        # The crawl has already refused and reported any seed that is this long.
        seeds = within_length(spider.start(arguments), MAX_SEED_LENGTH, [])
    else:
        seeds = _stored_seeds(store, source_id, spider)
    path = str(spider.path) if spider.path else None
    setup = RunSetup(given_options, spider.source.name, path, uses_start and not arguments, source.identity)
    return ReparsePlan(spider, options, seeds, setup)


def _spider_of(setup: RunSetup, arguments: dict[str, str]) -> Spider:
    if not setup.spider:
        return site_spider()
    if split_named_target(setup.spider):
        return load_spider(setup.spider, arguments, near=setup.spider_path)
    return load_spider(setup.spider_file(), arguments)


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
    unlimited = replace(
        plan.options,
        max_pages=None,
        max_pages_per_host=None,
        max_pages_per_domain=sys.maxsize,
        max_queued=None,
    )
    identity = identity_rules(plan.setup.identity, plan.options)
    batch: list[Commit] = []
    size = 0
    commits: Iterator[Commit]
    with ExitStack() as stack:
        if isinstance(plan.spider, DedicatedSpider):
            frontier = MemoryFrontier((), unlimited, identity=identity)
            downloads = partial(_stored_download, store, run_id, identity)
            commits = map(frontier.record, plan.spider.crawl_offline(plan.seeds, downloads, plan.options))
        else:
            frontier = MemoryFrontier(plan.seeds, unlimited, identity=identity)
            pool = stack.enter_context(
                closing(ReparsePool(processes, plan.spider, plan.options, frontier.scope))
            )
            commits = _commits(store, run_id, frontier, pool, identity, plan.options)
        for commit in commits:
            batch.append(commit)
            size += estimated_bytes(commit)
            if len(batch) >= BATCH or size >= _BATCH_BYTES:
                _write(store, run_id, batch, identity)
                batch, size = [], 0
                progress(frontier.counts)
    _write(store, run_id, batch, identity)
    return frontier


def _stored_download(
    store: Store, run_id: str, identity: IdentityRules, queued: QueuedRequest
) -> tuple[float, Download]:
    capture = storage.find_capture(store, run_id, queued, queued.id, identity)
    return capture.fetched_at if capture else 0, archived_download(capture, queued.url)


def _commits(
    store: Store,
    run_id: str,
    frontier: MemoryFrontier,
    pool: ReparsePool,
    identity: IdentityRules,
    options: Options,
) -> Iterator[Commit]:
    """Pages are parsed in parallel but committed in order, so the result does not depend on timing."""
    pending: deque[tuple[Claim, Capture | None, Future[Outcome]]] = deque()
    # For each redirected request: the id that it has in the archive, where its parser or spelling may differ.
    # Many chains may pass through one URL, and this leads each to the answers that it got itself.
    archived_ids: dict[int | None, int] = {}

    def has_capacity() -> bool:
        sizes = (len(capture.packed) + len(capture.packed_rendering) for _, capture, _ in pending if capture)
        fits = len(pending) < pool.size or sum(sizes) < _BYTES_AHEAD
        return fits and len(pending) < _PAGES_AHEAD * pool.size

    while True:
        while has_capacity() and (task := frontier.next_task()) and (claim := frontier.claim(task)):
            queued = claim.queued
            id = _archived_id(queued, archived_ids)
            capture = storage.find_capture(
                store, run_id, queued, id, identity, may_be_rendered=options.renders_when_needed
            )
            if queued.chain_id and capture and not capture.problem:
                claim = _settle_page(frontier, claim, capture, is_own=capture.id == id)
            pending.append((claim, capture, pool.submit(claim, capture)))
        if not pending:
            return
        claim, capture, parsing = pending.popleft()
        outcome = parsing.result()
        if capture and outcome.record.location:
            archived_ids[claim.queued.id] = capture.id
        frontier.commit(claim, outcome)
        yield frontier.outbox.popleft()


def _archived_id(queued: QueuedRequest, archived_ids: Mapping[int | None, int]) -> int:
    if not queued.chain_id:
        return queued.id
    id = hop_id_after(archived_ids[queued.parent])
    # A second try begins a chain of its own, and takes its id from the hop beside it.
    return hop_id_after(id) if queued.id == queued.chain_id else id


def _settle_page(frontier: MemoryFrontier, claim: Claim, capture: Capture, *, is_own: bool) -> Claim:
    """Have the frontier decide whether a redirect has ended on a duplicate. It needs only the status."""
    head = stored_response(capture, claim.queued.url, wants=lambda media_type: False)
    # A form's answer is exempt from dedup because it may differ, but one that another request got does not.
    queued = claim.queued if is_own else replace(claim.queued, chain_method="GET")
    return replace(claim, refusal=frontier.end_fetch(replace(claim, queued=queued), Download(head)).refusal)


def _write(store: Store, run_id: str, batch: list[Commit], identity: IdentityRules) -> None:
    if not store.write(run_id, batch, identity):
        raise StoreError(DRAFT_REPLACED)
