"""Putting requests into a crawl: its seeds, and failed requests that get another chance."""

import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from crawler.frontier import runs
from crawler.frontier.connection import BATCH, RedisConnection
from crawler.frontier.discovery import lane_of
from crawler.frontier.entries import Candidate, QueuedRequest, Send
from crawler.frontier.leases import cookie_changes
from crawler.frontier.runs import Run, SeedBatch
from crawler.http.addresses import names_private_host
from crawler.model.cookie import Cookie
from crawler.model.record import Record
from crawler.model.request import Request
from crawler.model.urls import host_of, origin_of, site_of
from crawler.options import Options

# A slow source of seeds, such as a spider's start, need not fill a batch before they are crawled.
_BATCH_SECONDS = 0.5


def add_seeds(
    redis: RedisConnection,
    run: Run,
    seeder: str,
    seeds: Iterable[Request],
    cookies: Sequence[Cookie],
    send: Send,
) -> Iterator[tuple[int, int]]:
    """Stream seeds in, giving for each batch its size and how many were new. Then let the run finish."""

    def put(batch: SeedBatch) -> tuple[int, int]:
        added, messages = runs.add_seeds(redis, run, seeder, batch)
        send(messages)
        return len(batch.candidates), added

    # Redis takes as long over a batch as Python does, so it works on one while the next is read.
    with ThreadPoolExecutor(1) as sender:
        sent = None
        for batch in _batches(seeds, cookies, run.config.options):
            if sent:
                yield sent.result()
            sent = sender.submit(put, batch)
        if sent:
            yield sent.result()
    runs.end_seeding(redis, run, seeder)


def _batches(seeds: Iterable[Request], cookies: Sequence[Cookie], options: Options) -> Iterator[SeedBatch]:
    batch, started = SeedBatch(cookies=cookie_changes(cookies, (), time.time())), time.monotonic()
    # A Bloom filter is asked layer by layer, so a whole batch would hold Redis for too long.
    size = BATCH // 4 if options.dedup == "bloom" else BATCH
    for seed in seeds:
        entry = QueuedRequest(seed.url, seed.extras(), lane_of(seed, options), role="seed")
        batch.candidates.append(Candidate.of(entry, "seed", known_id=seed.fingerprint()))
        _widen_scope(batch, seed)
        if len(batch.candidates) >= size or time.monotonic() - started > _BATCH_SECONDS:
            yield batch
            batch, started = SeedBatch(), time.monotonic()
    yield batch


def _widen_scope(batch: SeedBatch, seed: Request) -> None:
    origin = origin_of(seed.url)
    if origin in batch.origins and not seed.credentials:
        return
    host = host_of(seed.url)
    batch.sites.add(site_of(seed.url))
    if names_private_host(host):
        batch.private_hosts.add(host)
    batch.origins[origin] = seed.credentials or ""
    if origin == f"http://{host}":
        # The same site over https is no stranger, so an upgrade keeps the credentials.
        batch.origins.setdefault(f"https://{host}", batch.origins[origin])


def requeue_failed(redis: RedisConnection, run: Run, failures: Iterable[Record], send: Send) -> int:
    """Returns how many were queued; one that is queued already is not queued twice."""
    records, total = iter(failures), 0
    while batch := list(islice(records, BATCH)):
        entries = [
            (replace(QueuedRequest.decode(r.request), parent_task=None), r.id) for r in batch if r.request
        ]
        candidates = [Candidate.of(entry, "link", known_id=id) for entry, id in entries]
        added, messages = runs.requeue_failed(redis, run, candidates)
        send(messages)
        total += added
    return total
