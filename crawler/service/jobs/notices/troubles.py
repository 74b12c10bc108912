"""The troubles that only show with time: a stalled run, a run that cannot start, and an output that fails."""

import socket
import time
from collections.abc import Mapping
from typing import NamedTuple

from crawler.errors import Unavailable
from crawler.frontier.redis.status import Status
from crawler.frontier.redis.waits import ORDINARY_WAITS, run_waits
from crawler.model.delivery import Kind
from crawler.runtime.cluster import Cluster
from crawler.service.notices import Notice, notice
from crawler.service.queries.status import describe_run
from crawler.store.jobs import definitions, deliveries
from crawler.store.store import Store
from crawler.wording import format_duration

# How long each must have lasted. Restarts of a server are usually over sooner.
START_FAILING_SECONDS = 20
OUTPUT_FAILING_SECONDS = 60
STALLED_SECONDS = 60
# This holds when the wait has an ordinary cause, such as a host's Retry-After.
WAITING_SECONDS = 3600

# The names under which troubles are stored. That of an output is its delivery's id.
BROKEN_RUN, _STALL, _START = "run", "stall", "start"
# This is also the verdict of a run whose results the store has lost, and both are told as one trouble.
_LOST = "lost"


class Trouble(NamedTuple):
    # What it is about. If that changes, the trouble is told again.
    subject: str
    notice: Notice


class Troubles:
    def __init__(self, cluster: Cluster, store: Store) -> None:
        self._cluster, self._store = cluster, store
        self._redis_failing_since: float | None = None
        # The crawls whose stall has been told during this outage of Redis. Only this machine may have it.
        self._told_during_outage: set[str] = set()
        # By crawl whose unfinished run Redis lacks: how many results that run has, and since when.
        self._missing: dict[str, tuple[int, float]] = {}

    def news(self, crawl: str, told: Mapping[str, str]) -> tuple[dict[str, Trouble], list[str]]:
        """By name, the troubles that are yet to be told, and the names of those that are over."""
        lasting, still_failing = self._of_jobs(crawl)
        try:
            _, status = self._cluster.current(crawl) or (None, None)
            lasting |= self._of_run(status, can_stall=_START not in still_failing)
            if told.get(BROKEN_RUN) != _LOST:
                lasting |= self._of_lost_run(crawl, status)
            if not _is_moving(status):
                still_failing.add(_STALL)
            self._redis_failing_since, self._told_during_outage = None, set()
        except Unavailable as error:
            still_failing.add(_STALL)
            lasting |= self._of_redis(crawl, error, is_told=_STALL in told)
        begun = {name: trouble for name, trouble in lasting.items() if told.get(name) != trouble.subject}
        # A broken run is over only once another is published.
        return begun, [name for name in told if name not in (BROKEN_RUN, *lasting, *still_failing)]

    def recovery_from(self, crawl: str, name: str) -> Notice | None:
        """For any trouble but a broken run. None if the schedule or the output has been removed instead."""
        if name == _STALL:
            return notice("success", f"{crawl} is no longer stalled", ["Its requests are ending again."])
        if name == _START:
            has_schedule = definitions.schedule_of(self._store, crawl)
            return (
                notice("success", f"{crawl}: the schedule is no longer held up", ["Its run has started."])
                if has_schedule
                else None
            )
        if not (output := deliveries.find(self._store, int(name))):
            return None
        return notice("success", f"{crawl}: an output works again", [output.destination.shown])

    def _of_jobs(self, crawl: str) -> tuple[dict[str, Trouble], set[str]]:
        """Those that have lasted long enough, and the names of all."""
        now, lasting, failing = self._store.database.now(), {}, set()
        if (schedule := definitions.schedule_of(self._store, crawl)) and schedule.failure:
            failing.add(_START)
            if now - schedule.failure.since >= START_FAILING_SECONDS:
                title = f"{crawl}: the scheduled run cannot start"
                lasting[_START] = Trouble(
                    "", notice("failure", title, [schedule.failure.problem], ["It starts as soon as it can."])
                )
        for delivery in deliveries.of_crawl(self._store, crawl):
            if delivery.failure and delivery.destination.kind != Kind.NOTICES:
                failing.add(name := str(delivery.id))
                if now - delivery.failure.since >= OUTPUT_FAILING_SECONDS:
                    advice = ["Nothing is lost: it catches up once it works again."]
                    told = notice(
                        "failure", f"{crawl}: an output keeps failing", [delivery.failure.problem], advice
                    )
                    lasting[name] = Trouble(delivery.destination.shown, told)
        return lasting, failing

    def _of_lost_run(self, crawl: str, status: Status | None) -> dict[str, Trouble]:
        """A run may also be just beginning, or belong to another Redis. It then goes on getting results."""
        stored = [] if status and not status.has_ended else self._store.runs(crawl)
        if not stored or stored[-1].ending or (status and status.run >= stored[-1].number):
            self._missing.pop(crawl, None)
            return {}
        results = self._store.count_outcomes(stored[-1].id).total()
        if crawl not in self._missing or self._missing[crawl][0] != results:
            self._missing[crawl] = results, time.monotonic()
        if time.monotonic() - self._missing[crawl][1] < STALLED_SECONDS:
            return {}
        title = f"{crawl}: run {stored[-1].number} is lost, and has replaced nothing"
        cause = "It gets no more results, and Redis does not have it, as after a restart without its data."
        advice = "The next scheduled run or `crawlery seed` starts afresh."
        return {BROKEN_RUN: Trouble(_LOST, notice("failure", title, [cause], [advice]))}

    def _of_run(self, status: Status | None, *, can_stall: bool) -> dict[str, Trouble]:
        if status and status.stop_reason and not status.has_lost_results:
            told = notice("failure", f"{status.name}: run {status.run} has stopped", [status.stop_reason])
            return {BROKEN_RUN: Trouble("stopped", told)}
        if status and can_stall and (seconds := _stalled_seconds(status)):
            details = [
                f"No request has ended for {format_duration(seconds)}.",
                *describe_run(self._cluster, status).waiting_for,
            ]
            return {
                _STALL: Trouble(
                    "", notice("warning", f"{status.name}: run {status.run} has stalled", details)
                )
            }
        return {}

    def _of_redis(self, crawl: str, error: Unavailable, *, is_told: bool) -> dict[str, Trouble]:
        self._redis_failing_since = self._redis_failing_since or time.monotonic()
        if is_told:
            self._told_during_outage.add(crawl)
        if (
            crawl in self._told_during_outage
            or time.monotonic() - self._redis_failing_since < STALLED_SECONDS
        ):
            return {}
        if not (stored := self._store.runs(crawl)) or stored[-1].ending:
            return {}
        title = f"{crawl}: run {stored[-1].number} has stalled"
        return {_STALL: Trouble("", notice("warning", title, [f"On {socket.gethostname()}: {error}"]))}


def _quiet_seconds(status: Status) -> float:
    return (status.now - status.fields.progressed_at) / 1000


def _is_moving(status: Status | None) -> bool:
    """A stall does not end because its run is stopped or lost, or now waits for an ordinary cause."""
    if not status or status.state == "stopped":
        return False
    return status.has_ended or _quiet_seconds(status) < STALLED_SECONDS


def _stalled_seconds(status: Status) -> float:
    seconds = _quiet_seconds(status)
    has_fault = any(wait.reason not in ORDINARY_WAITS for wait in run_waits(status))
    return (
        seconds
        if not status.has_ended and seconds >= (STALLED_SECONDS if has_fault else WAITING_SECONDS)
        else 0
    )
