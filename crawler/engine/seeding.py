"""Putting requests into a crawl: its seeds, and failed requests that get another chance."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from crawler.engine.spilling.spiller import Spiller
from crawler.frontier.candidates import Candidate, SeedBatch
from crawler.frontier.redis import runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH
from crawler.frontier.redis.runs import Run, RunConfig
from crawler.model.cookie import Cookie
from crawler.model.queued_request import QueuedRequest, Send
from crawler.model.record import Record, StoreError
from crawler.model.request import Request

# A slow source of seeds, such as a spider's start, need not fill a batch before they are crawled.
_BATCH_SECONDS = 0.5
# Redis frees the keys of a replaced run in the background, and another process may be spilling.
_WAIT_WHILE_FULL_SECONDS = 3


def add_seeds(
    redis: RedisConnection,
    run: Run,
    seeder: str,
    seeds: Iterable[Request],
    cookies: Sequence[Cookie],
    send: Send,
    spiller: Spiller | None = None,
) -> Iterator[tuple[int, int]]:
    """Add seeds in batches, yielding each batch's size and how many were new. Then let the run finish."""

    def spill_to_limit() -> bool:
        nonlocal spiller
        try:
            return spiller is not None and spiller.spill_to_limit()
        except StoreError:
            # This machine need not reach the store. The workers spill too.
            spiller = None
            return False

    def add(batch: SeedBatch) -> tuple[int, int]:
        deadline = time.monotonic() + _WAIT_WHILE_FULL_SECONDS
        while True:
            if spill_to_limit():
                deadline = time.monotonic() + _WAIT_WHILE_FULL_SECONDS
            try:
                added, released = runs.add_seeds(redis, run, seeder, batch)
            except runs.RedisFull:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
            else:
                send(released)
                return len(batch.candidates), added

    # Redis takes as long over a batch as Python does, so it works on one while the next is being read.
    with ThreadPoolExecutor(1) as thread:
        adding = None
        for batch in _batches(seeds, cookies, run.config):
            if adding:
                yield adding.result()
            adding = thread.submit(add, batch)
        if adding:
            yield adding.result()
    runs.end_seeding(redis, run, seeder)


def has_new_seed(redis: RedisConnection, run: Run, seeds: Iterable[Request]) -> bool:
    """Whether the run would accept any of the seeds. It reads them only as far as is needed to tell."""
    return any(runs.has_new_seed(redis, run, batch.candidates) for batch in _batches(seeds, (), run.config))


def _batches(seeds: Iterable[Request], cookies: Sequence[Cookie], config: RunConfig) -> Iterator[SeedBatch]:
    options, identity = config.options, config.identity_rules
    batch, started = SeedBatch(cookies=cookies), time.monotonic()
    # Seeds on many hosts, or a Bloom filter, cost so many commands that a whole batch would hold Redis up.
    size = BATCH // 4 if options.dedup == "bloom" else BATCH // 2
    for seed in seeds:
        batch.add(seed, options, identity)
        if len(batch.candidates) >= size or time.monotonic() - started > _BATCH_SECONDS:
            yield batch
            batch, started = SeedBatch(), time.monotonic()
    yield batch


def requeue_failed(redis: RedisConnection, run: Run, failures: Iterable[Record], send: Send) -> int:
    """Returns how many were queued. One that is already queued is not queued twice."""
    records, total = iter(failures), 0
    while batch := list(islice(records, BATCH)):
        candidates = []
        for record in batch:
            if record.request:
                queued = replace(QueuedRequest.decode(record.request), parent_task=None)
                candidates.append(Candidate.of(queued, "link", fingerprint=record.id))
        added, released = runs.requeue_failed(redis, run, candidates)
        send(released)
        total += added
    return total
