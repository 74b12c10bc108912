"""What every server does in the background: completing starts, and dropping what has expired."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from crawler.errors import CrawleryError
from crawler.service.callers.backend import Backend
from crawler.service.callers.firecrawl import expiry_of
from crawler.service.callers.starting import IDEMPOTENCY_SECONDS, complete_start
from crawler.service.commands.steering import delete_if_known
from crawler.store.callers import crawls, starts
from crawler.store.jobs.leases import Lease

log = logging.getLogger(__name__)


@contextmanager
def upkeep(backend: Backend) -> Iterator[None]:
    """Each chore has a thread, so that a long deletion holds up no start."""
    must_stop, cache = threading.Event(), backend.scraper.cache
    chores = [
        (1, cache.write),
        (2, partial(complete_starts, backend)),
        (60, partial(drop_expired, backend)),
    ]
    for seconds, chore in chores:
        threading.Thread(target=_repeat, args=[chore, seconds, must_stop], daemon=True).start()
    try:
        yield
    finally:
        must_stop.set()
        with suppress(CrawleryError):
            cache.write()


def _repeat(chore: Callable[[], None], seconds: float, must_stop: threading.Event) -> None:
    last_problem = None
    while not must_stop.is_set():
        try:
            chore()
        except Exception as error:
            if str(error) != last_problem and not must_stop.is_set():
                last_problem = str(error)
                log.warning(
                    "The server's upkeep has failed: %s", error, exc_info=not isinstance(error, CrawleryError)
                )
        must_stop.wait(seconds)


def complete_starts(backend: Backend) -> None:
    names = [row.crawl for row in crawls.needing_upkeep(backend.store) if row.starting_run]
    _for_each(backend, names, complete_start)


def drop_expired(backend: Backend) -> None:
    starts.delete_older(backend.store, IDEMPOTENCY_SECONDS)
    backend.scraper.cache.drop_old_days()
    _for_each(backend, [row.crawl for row in crawls.needing_upkeep(backend.store)], _drop_if_due)


def _for_each(backend: Backend, names: list[str], chore: Callable[[Backend, str, Lease], None]) -> None:
    """One crawl's error is raised only once the others have had their turn."""
    errors = []
    for name in names:
        try:
            with crawls.lease(backend.store, name, create=False) as lease:
                if lease:
                    chore(backend, name, lease)
        except CrawleryError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _drop_if_due(backend: Backend, name: str, lease: Lease) -> None:
    row, now = crawls.find(backend.store, name), backend.store.database.now()
    if not row or row.starting_run:
        return
    if not row.owner:
        # It only held the lease on a crawl of the command line's, or on one that was refused.
        crawls.delete(backend.store, name)
    elif row.expires_at and row.expires_at <= now:
        _, status = backend.cluster.current(name, hosts=0) or (None, None)
        if status and (expires_at := expiry_of(status)) > now:
            lease.update(expires_at=expires_at)
        else:
            delete_if_known(backend.cluster, name)
