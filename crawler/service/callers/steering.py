"""The commands on a crawl that exists. Each checks the caller, and then does what the command line does."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from crawler.errors import CheckFailed
from crawler.model.patterns import url_pattern
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.callers.allowed_options import checked_options
from crawler.service.callers.backend import Backend
from crawler.service.callers.keys import Caller
from crawler.service.callers.ownership import (
    check_may_change,
    check_may_go_on,
    check_may_run,
    counted_against_limit,
    locked_for_change,
)
from crawler.service.commands import steering
from crawler.service.commands.accept import Accepted
from crawler.service.commands.accept import accept as accept_run
from crawler.service.commands.mend import BrokenSelector, Mended, mend_definition
from crawler.service.commands.schedule import schedule as set_schedule
from crawler.service.commands.tune import apply_tuning
from crawler.service.queries.job_figures import ScheduleStatus
from crawler.service.queries.status import CrawlStatus
from crawler.spiders.confinement import confined

_MEND_SECONDS = 600


def stop(backend: Backend, caller: Caller, name: str) -> CrawlStatus:
    # This takes no lease, so that it also stops a run that is still being seeded.
    check_may_change(backend, caller, name)
    return steering.stop(backend.cluster, name).status


def resume(backend: Backend, caller: Caller, name: str) -> CrawlStatus:
    with (
        locked_for_change(backend, caller, name) as lease,
        counted_against_limit(backend, caller, name, lease),
    ):
        check_may_go_on(backend, name)
        return steering.resume_run(backend.cluster, backend.cluster.find(name), None, {})


def retry(
    backend: Backend, caller: Caller, name: str, *, reason: str | None, host: str | None
) -> steering.Retried:
    with (
        locked_for_change(backend, caller, name) as lease,
        counted_against_limit(backend, caller, name, lease),
    ):
        check_may_go_on(backend, name)
        return steering.retry(backend.cluster, name, reason=reason, host=host)


def tune(
    backend: Backend,
    caller: Caller,
    name: str,
    given: Mapping[str, float | None],
    *,
    host: str | None,
    pause: bool | None,
    drop: bool | None,
    drop_matching: str | None,
) -> int:
    """`given` has the rate, the connections and the budget of pages."""
    given = checked_options(
        backend, caller, {key: one for key, one in given.items() if one is not None}, "tune"
    )
    pattern = None if drop_matching is None else url_pattern(drop_matching, is_untrusted=True)
    apply = partial(
        apply_tuning, backend.cluster, name, given, host=host, pause=pause, drop=drop, drop_matching=pattern
    )
    with locked_for_change(backend, caller, name) as lease:
        if "max_pages" not in given:
            return apply()
        # A higher budget makes a finished run go on.
        with counted_against_limit(backend, caller, name, lease):
            check_may_go_on(backend, name)
            return apply()


def accept(backend: Backend, caller: Caller, name: str, *, run: int | None) -> Accepted:
    with locked_for_change(backend, caller, name):
        return accept_run(backend.cluster, name, run=run)


def schedule(
    backend: Backend, caller: Caller, name: str, cron: str, *, timezone: str | None, keep: int | None
) -> ScheduleStatus:
    with (
        locked_for_change(backend, caller, name) as lease,
        counted_against_limit(backend, caller, name, lease),
    ):
        check_may_run(backend, name)
        status = set_schedule(backend.cluster, name, cron, timezone=timezone, keep=keep)
        assert status
        # A crawl that is repeated is wanted for good.
        lease.update(expires_at=None)
        return status


def unschedule(backend: Backend, caller: Caller, name: str) -> None:
    with locked_for_change(backend, caller, name):
        set_schedule(backend.cluster, name, off=True)


def delete(backend: Backend, caller: Caller, name: str) -> None:
    with locked_for_change(backend, caller, name):
        steering.delete_if_known(backend.cluster, name)


@dataclass(frozen=True)
class Repairs:
    selectors: list[BrokenSelector]
    # With `apply`: the run that the mended spec has made of the archived pages, and why it is held back.
    run: int | None = None
    held_back_because: str | None = None


def mend(
    backend: Backend, caller: Caller, name: str, *, apply: bool, run: int | None, from_run: int | None
) -> Repairs:
    settings = backend.cluster.settings.for_child()
    with locked_for_change(backend, caller, name):
        # The spec's selectors are run on the archived pages, and may be a caller's.
        return confined(
            partial(_mend, settings, name, apply, run, from_run), _MEND_SECONDS, reuses_child=False
        )


def _mend(settings: Settings, name: str, apply: bool, run: int | None, from_run: int | None) -> Repairs:
    results, problem = list[Mended](), None
    try:
        with Cluster(settings, patience=10) as cluster:
            mend_definition(cluster, name, apply=apply, run=run, from_run=from_run, on_result=results.append)
    except CheckFailed as error:
        problem = str(error)
    reparsed = results[0].reparsed
    return Repairs(results[0].selectors, reparsed.summary.status.run if reparsed else None, problem)
