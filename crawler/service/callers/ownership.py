"""A key changes only its own crawls, and has only so many at once, unless it is the operator's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from crawler.errors import Conflict, Forbidden, LimitReached, NotFound
from crawler.frontier.redis import runs
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.service.plan import check_name
from crawler.service.saved_definition import find_saved
from crawler.store.callers import crawls
from crawler.store.jobs.leases import LEASE_SECONDS, Lease
from crawler.wording import pluralize


@contextmanager
def locked_for_change(
    backend: Backend, caller: Caller, name: str, *, may_be_new: bool = False
) -> Iterator[Lease]:
    """No other call changes the crawl meanwhile, on any server."""
    check_may_change(backend, caller, name, may_be_new=may_be_new)
    # The lease of a server that has died ends within this time.
    deadline = time.monotonic() + LEASE_SECONDS + 2
    while time.monotonic() < deadline:
        with crawls.lease(backend.store, name, create=True) as lease:
            if lease:
                check_may_change(backend, caller, name, may_be_new=may_be_new)
                yield lease
                return
        # This is reached with a lease only if it was lost during the change, which cannot be run again.
        if lease:
            break
        time.sleep(0.1)
    raise Conflict(f'another call is changing the crawl "{name}"; try again once it is done')


def check_may_change(backend: Backend, caller: Caller, name: str, *, may_be_new: bool = False) -> None:
    caller.require_writing()
    check_name(name, "the crawl's name")
    row, saved, run = (
        crawls.find(backend.store, name),
        find_saved(backend.cluster, name)[0],
        runs.find(backend.cluster.redis, name),
    )
    owner = row.owner if row else None
    if not (owner or saved or run or backend.store.runs(name)):
        if may_be_new:
            return
        raise NotFound(f'there is no crawl named "{name}"')
    # A command may have given the crawl another definition or run since, with the secrets of its own user.
    is_taken_over = (saved and not saved.is_from_server) or (run and not run.config.options.untrusted)
    if not caller.is_operator and (owner != caller.id or is_taken_over):
        raise Forbidden(f'the crawl "{name}" belongs to another key, so this one can only read it')


def check_may_run(backend: Backend, name: str) -> None:
    """Call this before a run is made of the crawl's definition."""
    saved, _ = find_saved(backend.cluster, name)
    if (
        saved
        and saved.is_from_server
        and saved.options.get("allow_private")
        and not backend.options.allow_private
    ):
        raise Forbidden(
            f'"{name}" was defined under --allow-private, which this server lacks; define it again'
        )


def check_may_go_on(backend: Backend, name: str) -> None:
    """Call this before the crawl's run is made to fetch more. It keeps the options that it began with."""
    options = backend.cluster.find(name).config.options
    if options.untrusted and options.allow_private and not backend.options.allow_private:
        raise Forbidden(f'this run of "{name}" began under --allow-private, which this server lacks')


@contextmanager
def counted_against_limit(backend: Backend, caller: Caller, name: str, lease: Lease) -> Iterator[None]:
    """Count the crawl against the caller's limit while the block makes it run, or gives it a schedule."""
    if caller.max_crawls is None:
        yield
        return
    store, seen_at = backend.store, backend.store.database.now()
    unended = (runs.load(backend.cluster.redis, id) for id in runs.unended(backend.cluster.redis))
    running = [run.name for run in unended if run and run.state == "running"]
    if not crawls.admit(store, name, caller.id, caller.max_crawls, running, seen_at):
        raise LimitReached(
            f"this key may have {pluralize(caller.max_crawls, 'crawl')} running or scheduled at once; "
            "wait for one to end, or stop it"
        )
    try:
        yield
    finally:
        lease.update(counted_until=store.database.now())
