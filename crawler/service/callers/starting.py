"""Defining a crawl and starting its run. Whatever is repeated, and whoever is killed, a start gives one run.

The run's id is stored before it begins: with the caller's idempotency key, and in the crawl's row until the
run has all its seeds. The same request, or any server's upkeep, then completes that very run.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from crawler.errors import Conflict, CrawleryError, Unavailable
from crawler.frontier.redis import runs
from crawler.model.delivery import Kind
from crawler.service.callers.backend import Backend
from crawler.service.callers.defining import CrawlRequest, definition_for, shown_definition
from crawler.service.callers.keys import Caller
from crawler.service.callers.ownership import (
    check_may_change,
    check_may_run,
    counted_against_limit,
    locked_for_change,
)
from crawler.service.defining import set_deliveries
from crawler.service.jobs.seeder import seed_on_demand
from crawler.service.run_changes import stop_run
from crawler.service.saved_definition import SavedDefinition, find_saved, save_standing
from crawler.spiders.seeds.typed_urls import typed_seed
from crawler.store.browsing.runs import forget_change_totals
from crawler.store.callers import crawls, starts
from crawler.store.callers.starts import Start
from crawler.store.jobs.leases import Lease

log = logging.getLogger(__name__)

IDEMPOTENCY_SECONDS = 86_400


@dataclass(frozen=True)
class Idempotency:
    key: str
    # All that the caller has sent, which a repeat must match.
    request: str = field(repr=False)
    # Whether it counts only until the start is complete, since the caller has given no key of their own.
    is_implicit: bool = False


@dataclass(frozen=True)
class Started:
    name: str
    run: int
    # Whether an earlier request with the same idempotency key had begun this run.
    is_repeat: bool


@dataclass(frozen=True)
class NewDefinition:
    saved: SavedDefinition
    # Further values for the crawl's row.
    columns: dict[str, Any] = field(default_factory=dict)


def define(backend: Backend, caller: Caller, name: str, request: CrawlRequest) -> None:
    """A run that is going on keeps the spider and the options that it began with."""
    check_may_change(backend, caller, name, may_be_new=True)
    new = NewDefinition(definition_for(backend, caller, name, request))
    with locked_for_change(backend, caller, name, may_be_new=True) as lease:
        _save(backend, caller, name, new, lease)


def define_and_start(
    backend: Backend, caller: Caller, name: str | None, request: CrawlRequest, idempotency: Idempotency | None
) -> Started:
    def make(name: str) -> NewDefinition:
        return NewDefinition(definition_for(backend, caller, name, request))

    return start(backend, caller, f"crawl-{os.urandom(5).hex()}" if name is None else name, idempotency, make)


def start_new_or_again(
    backend: Backend, caller: Caller, name: str | None, request: CrawlRequest
) -> tuple[Started, bool]:
    """As `define_and_start`, but a crawl of that name keeps its definition. Returns whether there was one."""
    if name is None or not (find_saved(backend.cluster, name)[0] or backend.store.runs(name)):
        return define_and_start(backend, caller, name, request, None), False
    if shown_definition(backend, name).urls != [typed_seed(url).url for url in request.urls]:
        raise Conflict(f'the crawl "{name}" begins at other URLs; give another name, or none')
    return start(backend, caller, name, None), True


def start(
    backend: Backend,
    caller: Caller,
    name: str,
    idempotency: Idempotency | None,
    make_definition: Callable[[str], NewDefinition] | None = None,
) -> Started:
    """Begin the crawl's next run. A repeat gets the first request's crawl, whatever `name` is now."""
    check_may_change(backend, caller, name, may_be_new=bool(make_definition))
    wanted = _reserve(backend, caller, name, idempotency)
    if wanted.number:
        return Started(wanted.crawl, wanted.number, is_repeat=True)
    try:
        is_repeat = _start(backend, caller, wanted, make_definition)
    except CrawleryError as error:
        # After a refusal, the same key may be used for a request that has been put right.
        if idempotency and not isinstance(error, Unavailable) and not _number_of(backend, wanted):
            starts.delete(backend.store, wanted.id)
        raise
    if not (number := _number_of(backend, wanted)):
        raise Conflict(f'the crawl "{wanted.crawl}" was deleted as it started')
    if idempotency and idempotency.is_implicit:
        starts.delete(backend.store, wanted.id)
    elif idempotency:
        starts.complete(backend.store, wanted.id, number)
    return Started(wanted.crawl, number, is_repeat)


def _reserve(backend: Backend, caller: Caller, name: str, idempotency: Idempotency | None) -> Start:
    if not idempotency:
        return Start("", "", name, os.urandom(5).hex())
    id, digest = (
        sha256(ascii((caller.id, one)).encode()).hexdigest() for one in (idempotency.key, idempotency.request)
    )
    stored = starts.reserve(backend.store, Start(id, digest, name, os.urandom(5).hex()))
    if stored.request_digest != digest:
        raise Conflict("this idempotency key has been used for another request; give each request its own")
    return stored


def _start(
    backend: Backend, caller: Caller, wanted: Start, make_definition: Callable[[str], NewDefinition] | None
) -> bool:
    """Returns whether the run had been begun before."""
    name = wanted.crawl
    new = make_definition(name) if make_definition and not _number_of(backend, wanted) else None
    with locked_for_change(backend, caller, name, may_be_new=bool(make_definition)) as lease:
        complete_start(backend, name, lease)
        if _number_of(backend, wanted):
            return True
        _, status = backend.cluster.current(name, hosts=0) or (None, None)
        if status and not status.has_ended:
            raise Conflict(f'run {status.run} of "{name}" is still going on; wait for it, or stop it')
        with counted_against_limit(backend, caller, name, lease):
            if new:
                _save(backend, caller, name, new, lease)
            check_may_run(backend, name)
            lease.update(starting_run=wanted.run_id)
            complete_start(backend, name, lease)
    _warn_of_unwritten_files(backend, name)
    return False


def _warn_of_unwritten_files(backend: Backend, name: str) -> None:
    """`run` writes its files itself. The workers write them only once the definition stands."""
    saved, is_standing = find_saved(backend.cluster, name)
    for one in saved.destinations if saved and not is_standing else ():
        if one.kind in (Kind.FILE, Kind.MIRROR):
            log.warning("this run does not write %s, which only the crawl's own command does", one.shown)


def complete_start(backend: Backend, name: str, lease: Lease) -> None:
    """Begin the run that the crawl's row names, if it names one, or give that the rest of its seeds."""
    cluster, row = backend.cluster, crawls.find(backend.store, name)
    if not (row and (run_id := row.starting_run)):
        return
    current = runs.find(cluster.redis, name)
    was_replaced = not (current and current.id == run_id) and any(
        one.id == run_id for one in backend.store.runs(name)
    )
    try:
        if not was_replaced:
            seed_on_demand(cluster, name, run_id, backend.spider_folders)
    except Unavailable:
        raise
    except CrawleryError as error:
        # A run that has only some of its seeds would wait for the others for ever.
        with suppress(CrawleryError):
            if (run := cluster.find(name)).id == run_id:
                stop_run(cluster, run, f"its seeding has failed: {error}")
        lease.update(starting_run=None)
        raise
    lease.update(starting_run=None)


def _number_of(backend: Backend, wanted: Start) -> int | None:
    """None unless the run has been begun."""
    current = runs.find(backend.cluster.redis, wanted.crawl)
    known = [current] if current and current.id == wanted.run_id else backend.store.runs(wanted.crawl)
    return next((run.number for run in known if run.id == wanted.run_id), None)


def _save(backend: Backend, caller: Caller, name: str, new: NewDefinition, lease: Lease) -> None:
    store = backend.store
    if (run := runs.find(backend.cluster.redis, name)) and run.config.store_id != store.id:
        raise Conflict(
            f'the crawl "{name}" is kept in another result store than the server\'s; use another name'
        )
    # The owner changes first, so that no key ever owns the operator's secrets.
    lease.update(**{"owner": caller.id, "expires_at": None, "cache": None} | new.columns)
    save_standing(backend.cluster, store, name, new.saved)
    # The fields that are ignored may be others now.
    forget_change_totals(store, name)
    next_run = max((one.number for one in store.runs(name)), default=0) + 1
    set_deliveries(backend.cluster, store, name, new.saved.destinations, next_run)
