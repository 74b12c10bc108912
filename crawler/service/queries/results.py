"""A crawl's stored runs, items and failures. Long lists are read as they are iterated."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from crawler.engine import run_hooks
from crawler.engine.run_hooks import LinkCheck
from crawler.errors import Conflict
from crawler.model.health import Health
from crawler.model.record import Record, Referrer, StoredRun
from crawler.runtime.cluster import Cluster
from crawler.service.stored import find_published, find_stored, open_stored, published_run
from crawler.store import queries, snapshots
from crawler.store.open_run import OpenRun
from crawler.store.publishing import count_kept
from crawler.store.run_setup import setup_of


@dataclass(frozen=True)
class RunFigures:
    run: int
    started_at: datetime
    complete: bool
    archive: bool
    # Its own, and those that it has kept from earlier runs.
    items: int
    kept_items: int
    # "healthy", "accepted" or "not healthy". None until it has finished.
    health: str | None
    trial: bool
    published: bool


@dataclass(frozen=True)
class Failure:
    url: str
    reason: str | None
    status: int | None
    referrer: str | None
    detail: str | None
    attempts: int
    session: str | None
    proxy: str | None
    # Only an audit knows more than the first.
    referrers: list[Referrer]

    @classmethod
    def of(cls, record: Record, referrers: list[Referrer]) -> "Failure":
        copied = {name: getattr(record, name) for name in cls.__annotations__ if name != "referrers"}
        return cls(**copied, referrers=referrers)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"referrers": [one._asdict() for one in self.referrers]}


def runs(cluster: Cluster, name: str) -> list[RunFigures]:
    """A crawl's stored runs, the oldest first."""
    latest = find_stored(cluster, name)
    store, published = latest.store, published_run(latest)
    return [
        _figures_of(run, latest if run.id == latest.id else open_stored(store, run), published)
        for run in store.runs(name)
    ]


def _figures_of(run: StoredRun, opened: OpenRun, published: OpenRun | None) -> RunFigures:
    store, health = opened.store, run_hooks.health_of(opened)
    kept, _ = count_kept(store, run.id)
    return RunFigures(
        run.number,
        datetime.fromtimestamp(run.started_at, UTC),
        run.complete,
        setup_of(store, run.id) is not None,
        queries.item_count(store, run.id) + kept,
        kept,
        health.verdict if health else None,
        trial=bool(health and health.is_trial),
        published=bool(published and published.id == run.id),
    )


def health(cluster: Cluster, name: str, *, run: int | None = None) -> Health:
    """The verdict on a run, by default the latest."""
    stored = find_stored(cluster, name, run)
    if not (verdict := run_hooks.health_of(stored)):
        raise Conflict(f'run {stored.number} of "{name}" has not finished, so it has no verdict yet')
    return verdict


def items(cluster: Cluster, name: str, *, run: int | None = None) -> Iterator[dict[str, Any]]:
    """The items of the published run, or of another."""
    return _items_of(find_published(cluster, name, run))


def _items_of(stored: OpenRun) -> Iterator[dict[str, Any]]:
    with snapshots.snapshot(stored.store, stored.id) as snapshot:
        yield from map(json.loads, snapshot.items())


def failed(
    cluster: Cluster, name: str, *, reason: str | None = None, host: str | None = None, run: int | None = None
) -> Iterator[Failure]:
    """A run's failed requests and, after an audit, its missing anchors and malformed links."""
    return _failures_of(find_stored(cluster, name, run), reason, host)


def _failures_of(stored: OpenRun, reason: str | None, host: str | None) -> Iterator[Failure]:
    with link_check(stored) as links:
        for record in queries.failures(stored.store, stored.id, reason, host):
            first = [Referrer(record.referrer, None)] if record.referrer else []
            yield Failure.of(record, (links and links.referrers(record.url)) or first)
        if links:
            yield from (Failure.of(*bad_link) for bad_link in links.bad_links(reason, host))


@contextmanager
def link_check(stored: OpenRun) -> Iterator[LinkCheck | None]:
    with ExitStack() as stack:
        checks = (stack.enter_context(hooks.link_check(stored)) for hooks in run_hooks.of_all_features())
        yield next(filter(None, checks), None)
