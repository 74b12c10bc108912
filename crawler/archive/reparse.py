"""Running a spider over an archived run, into another run of the same store."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import closing

from crawler.archive import storage
from crawler.archive.capturing import asking
from crawler.archive.reparse_pool import Replayed, ReplayPool
from crawler.engine.endings import FREE_OF_BUDGET
from crawler.frontier.connection import BATCH
from crawler.frontier.entries import QueuedRequest
from crawler.frontier.memory import Walk
from crawler.frontier.tally import Tally
from crawler.model.record import Commit, StoreError
from crawler.model.request import Request
from crawler.options import Options
from crawler.spiders.spider import Spider
from crawler.store.store import Store, size_of

# Pages under way for each process. They settle in order, so that the result does not depend on timing.
_AHEAD = 8
_AHEAD_BYTES = 16_000_000
_BATCH_BYTES = 4_000_000


def replayed(
    store: Store, source_id: str, seeds: Iterable[Request], spider: Spider, options: Options, processes: int
) -> Generator[tuple[QueuedRequest, Commit], None, None]:
    """What comes of each request, when the archive of a run answers it."""
    with closing(ReplayPool(processes, spider, options)) as pool:
        walk, sequence = Walk(seeds, options), 0
        # Each request with its level, and the size of its stored body.
        pending: deque[tuple[QueuedRequest, int | None, int, Future[Replayed]]] = deque()

        def has_room() -> bool:
            is_light = len(pending) < processes or sum(size for _, _, size, _ in pending) < _AHEAD_BYTES
            return len(pending) < _AHEAD * processes and is_light and walk.next_depth() == pending[0][1]

        while True:
            while (level := walk.next_depth()) is not None and (not pending or has_room()):
                entry = walk.pop()
                assert entry
                capture = storage.answer_to(store, source_id, asking(entry))
                pending.append(
                    (entry, level, len(capture.packed) if capture else 0, pool.submit(entry, capture))
                )
            if not pending:
                return
            entry, _, _, future = pending.popleft()
            record, ending = future.result()
            sequence += 1
            refusals, output = walk.settle(entry, ending), ending.output
            yield entry, Commit(sequence, record, output.items, refusals, entry.url, output.files)


def store_all(store: Store, run_id: str, results: Iterable[tuple[QueuedRequest, Commit]]) -> Iterator[Tally]:
    """Write results in batches, giving the counts so far after each."""
    tally, batch, size = Tally(), list[Commit](), 0
    for entry, delivery in results:
        record = delivery.record
        assert record
        is_page = entry.role in ("page", "seed") and record.outcome != "skipped"
        tally.add(record, len(delivery.items), is_page=is_page and record.reason not in FREE_OF_BUDGET)
        batch.append(delivery)
        size += size_of(delivery)
        if len(batch) >= BATCH or size >= _BATCH_BYTES:
            _write(store, run_id, batch)
            batch, size = [], 0
            yield tally
    _write(store, run_id, batch)
    yield tally


def _write(store: Store, run_id: str, batch: list[Commit]) -> None:
    if not store.write(run_id, batch):
        raise StoreError("another command deleted this reparse, or began one of its own; run it again")
