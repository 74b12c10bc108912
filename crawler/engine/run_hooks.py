"""What features add to a run as a whole.

A feature's run_hooks.py has a subclass of `RunHooks`, named `Hooks`. Most commands import those files, so
they import what is slow, such as the store's queries, only as they use it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from crawler import feature_list
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.finding_tables import FindingTable
from crawler.model.health import Health, HealthWarning
from crawler.model.record import Record, Referrer, Written
from crawler.store.open_run import OpenRun

if TYPE_CHECKING:
    from crawler.store.store import Store


@dataclass(frozen=True)
class LiveRun:
    """A run that Redis has."""

    redis: RedisConnection
    run: Run
    status: Status
    # Raises StoreError if this machine cannot reach the run's store.
    open_store: Callable[[], "Store"]
    # Spells a command to suggest, given its words.
    command: Callable[..., str]


@dataclass(frozen=True)
class Section:
    """A feature's part of a status or of a summary."""

    # For programs.
    fields: dict[str, Any] = field(default_factory=dict)
    # For people: sentences, and a table whose first row is its headings.
    lines: Sequence[str] = ()
    table: Sequence[Sequence[object]] = ()
    # By their name in the singular, the faults that --max-failed counts beside failed pages.
    faults: dict[str, int] = field(default_factory=dict)


class LinkCheck(Protocol):
    """What is known about the links of a run that has kept them."""

    def referrers(self, url: str) -> list[Referrer]: ...

    def bad_links(self, reason: str | None, host: str | None) -> Iterator[tuple[Record, list[Referrer]]]:
        """The faults that are not failed requests, such as a missing anchor."""

    def tables(self, is_complete: bool) -> Iterator[FindingTable]: ...


class RunHooks:
    def note_config(self, run: Run, store: Callable[[], "Store"], uses_default_start: bool | None) -> None:
        """Keep in the store whatever the feature needs of the run's options, which may have changed.

        `uses_default_start` says whether a command has seeded the run from the spider's own `start`, with no
        URLs or arguments. It is None if the command added no seeds.
        """

    def judge(self, run: OpenRun, missed_checks: Sequence[str] | None) -> Health | None:
        """The verdict on a finished run. It is kept, so asking again is cheap.

        Only finishing gives `missed_checks`, which then become a part of the verdict.
        """
        return None

    def doubts(self, run: OpenRun) -> Sequence[HealthWarning]:
        """The reasons not to conclude from this run that an item is gone."""
        return ()

    def waits(self, redis: RedisConnection, status: Status) -> list[str]:
        """A sentence for each thing that a running crawl's requests may be waiting for."""
        return []

    def status(self, run: LiveRun, *, is_detailed: bool) -> Section | None:
        return None

    def summary(self, run: LiveRun) -> Section | None:
        return None

    def explain(self, record: Record) -> str | None:
        """Why this feature has ended a request as it did."""
        return None

    def before_retry(self, run: LiveRun, reason: str | None, records: Iterable[Record]) -> Iterable[Record]:
        """Given the records that `retry` has chosen, return those that it should queue again."""
        return records

    def link_check(self, run: OpenRun) -> AbstractContextManager[LinkCheck | None]:
        """The run's links, for `failed` and `report`, if this feature has kept them."""
        return nullcontext()

    def check_output(self, kind: str, target: str) -> None:
        """Refuse a target that could not be written, if this feature has such a `kind` of output."""

    def write_output(self, kind: str, target: str, run: OpenRun) -> Written | None:
        """Write an output of this `kind`, such as "mirror". Return None if it is another feature's."""
        return None


def of_all_features() -> list[RunHooks]:
    return [module.Hooks() for module in feature_list.modules_of("run_hooks").values()]


def health_of(run: OpenRun, missed_checks: Sequence[str] | None = None) -> Health | None:
    return next(filter(None, (hooks.judge(run, missed_checks) for hooks in of_all_features())), None)


def doubts_about(run: OpenRun) -> list[HealthWarning]:
    return [doubt for hooks in of_all_features() for doubt in hooks.doubts(run)]


def proves_removals(run: OpenRun) -> bool:
    """What a broken run lacks is no evidence of what the site lacks."""
    return not (run.loss or doubts_about(run))


def waits_of(redis: RedisConnection, status: Status) -> list[str]:
    is_running = status.state == "running"
    return [wait for hooks in of_all_features() if is_running for wait in hooks.waits(redis, status)]
