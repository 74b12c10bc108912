"""A crawl and one of its runs, as each of the crawl's screens begins with them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from crawler.errors import Forbidden, NotFound
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.health import Health
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.service.callers.ownership import check_may_change
from crawler.service.paging.items import may_get_more
from crawler.service.saved_definition import SavedDefinition, find_saved
from crawler.store.browsing import runs as listed_runs
from crawler.store.browsing.runs import ListedRun
from crawler.store.store import Store

State = Literal["not started", "running", "stopped", "finished", "unfinished"]
Verdict = Literal["healthy", "held back", "not healthy", "trial", "lost results"]


def state_of(run: ListedRun | None, status: Status | None) -> State:
    """Only a crawl's latest run has a `status`."""
    if status:
        return "running" if not status.has_ended else "finished" if status.is_finished else "stopped"
    return "not started" if not run else "finished" if verdict_of(run) else "unfinished"


def verdict_of(run: ListedRun) -> Verdict | None:
    if not run.ending:
        # Store format 2 kept no endings, and its healthy runs were published as it was migrated.
        return "healthy" if run.is_published else None
    if run.ending.verdict == "unhealthy":
        return "not healthy" if run.is_published else "held back"
    return "lost results" if run.ending.verdict == "lost" else run.ending.verdict


@dataclass(frozen=True)
class RunView:
    crawl: str
    store: Store
    listed: ListedRun
    # These two are known only for the crawl's latest run.
    live: Run | None
    status: Status | None

    @property
    def id(self) -> str:
        return self.listed.id

    @property
    def number(self) -> int:
        return self.listed.number

    @property
    def state(self) -> State:
        return state_of(self.listed, self.status)

    @property
    def verdict(self) -> Verdict | None:
        return None if self.state == "running" else verdict_of(self.listed)

    @property
    def may_get_more(self) -> bool:
        return may_get_more(self.status)

    @cached_property
    def health(self) -> Health | None:
        if self.status and not self.status.is_finished:
            return None
        kept = listed_runs.stored_healths(self.store, self.crawl, self.number, 1)
        return next((health for health in kept if health.run == self.number), None)

    @property
    def version(self) -> Hashable:
        """This changes whenever its results do, or its verdict."""
        commits = (
            (self.status.fields.committed, self.status.outbox) if self.may_get_more and self.status else 0
        )
        return self.id, self.listed.ending, self.listed.is_published, commits, self.state

    @property
    def size(self) -> float:
        """About how many items and records it has."""
        if self.status:
            return self.status.items + self.status.done + self.status.failed + self.status.skipped
        return self.health.figures.items + self.health.figures.requests if self.health else float("inf")


@dataclass(frozen=True)
class CrawlView:
    name: str
    # The oldest comes first.
    runs: list[RunView]
    definition: SavedDefinition | None
    may_change: bool

    @property
    def latest(self) -> RunView | None:
        return self.runs[-1] if self.runs else None

    @property
    def published(self) -> RunView | None:
        return next((run for run in reversed(self.runs) if run.listed.is_published), None)

    def run(self, number: int | None, default: RunView | None) -> RunView | None:
        if number is None:
            return default
        if not (found := next((run for run in reversed(self.runs) if run.number == number), None)):
            raise NotFound(f'the crawl "{self.name}" has no run {number}')
        return found


def view_crawl(backend: Backend, caller: Caller, name: str) -> CrawlView:
    cluster = backend.cluster
    live, status = cluster.current(name) or (None, None)
    store, definition = cluster.store_of(live) if live else backend.store, find_saved(cluster, name)[0]
    listed = listed_runs.of_crawl(store, name)
    if not (listed or live or definition):
        raise NotFound(f'there is no crawl named "{name}"')
    if live and all(one.id != live.id for one in listed):
        listed.append(ListedRun(live.id, live.number, store.database.now()))
    runs = [
        RunView(name, store, one, *((live, status) if live and one.id == live.id else (None, None)))
        for one in listed
    ]
    return CrawlView(name, runs, definition, _may_change(backend, caller, name))


def _may_change(backend: Backend, caller: Caller, name: str) -> bool:
    try:
        if not caller.is_operator:
            check_may_change(backend, caller, name)
    except Forbidden:
        return False
    return True
