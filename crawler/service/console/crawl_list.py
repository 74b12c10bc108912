"""Every crawl in a line, with those that need attention first."""

from collections import defaultdict
from dataclasses import dataclass

from crawler.frontier.redis.status import Status, all_statuses
from crawler.frontier.redis.waits import ORDINARY_WAITS, run_waits
from crawler.model.delivery import Delivery
from crawler.service.callers.backend import Backend
from crawler.service.console.crawl_view import State, Verdict, state_of, verdict_of
from crawler.service.queries.waits import describe
from crawler.store.browsing import runs as listed_runs
from crawler.store.browsing.runs import ListedRun
from crawler.store.jobs import definitions, deliveries
from crawler.store.jobs.definitions import Schedule

RECENT_RUNS = 14


@dataclass(frozen=True)
class CrawlLine:
    name: str
    # Its recent runs, the oldest first, and the status of the latest.
    runs: list[ListedRun]
    status: Status | None
    schedule: Schedule | None
    # Why someone should look at it.
    trouble: str | None

    @property
    def state(self) -> State:
        return state_of(self.runs[-1] if self.runs else None, self.status)

    @property
    def verdict(self) -> Verdict | None:
        """That of the last run that has one."""
        return next(filter(None, map(verdict_of, reversed(self.runs))), None)

    @property
    def published(self) -> ListedRun | None:
        return next((run for run in reversed(self.runs) if run.is_published), None)

    @property
    def lacks_change_totals(self) -> bool:
        published = self.published
        return bool(published and not published.change_totals and published is not self.runs[0])


def list_crawls(backend: Backend, name_part: str = "") -> list[CrawlLine]:
    store = backend.store
    statuses = {status.name: status for status in all_statuses(backend.cluster.redis, hosts=0).values()}
    recent = listed_runs.recent(store, RECENT_RUNS)
    schedules = {schedule.crawl: schedule for schedule in definitions.schedules(store)}
    outputs = defaultdict(list)
    for delivery in deliveries.of_crawl(store, None):
        outputs[delivery.crawl].append(delivery)

    lines = []
    for name in {*statuses, *recent, *definitions.names(store)}:
        if name_part.casefold() in name.casefold():
            runs, status, schedule = recent.get(name, []), statuses.get(name), schedules.get(name)
            trouble = _trouble_of_run(backend, status, runs) or _trouble_of_jobs(schedule, outputs[name])
            lines.append(CrawlLine(name, runs, status, schedule, trouble))
    return sorted(lines, key=lambda line: (not line.trouble, line.state != "running", line.name.casefold()))


def _trouble_of_run(backend: Backend, status: Status | None, runs: list[ListedRun]) -> str | None:
    if status and status.stop_reason:
        return status.stop_reason
    for wait in run_waits(status) if status else ():
        if status and wait.reason not in ORDINARY_WAITS:
            return describe(wait, status.name, backend.cluster.settings)
    # A trial does not mend the run that was held back before it.
    judged = next((run for run in reversed(runs) if verdict_of(run) not in (None, "trial")), None)
    if not judged or verdict_of(judged) == "healthy":
        return None
    problem = judged.ending.problem if judged.ending else None
    return f"run {judged.number} looks broken" + (f": {problem}" if problem else "")


def _trouble_of_jobs(schedule: Schedule | None, outputs: list[Delivery]) -> str | None:
    if schedule and schedule.failure:
        return f"its schedule cannot start a run: {schedule.failure.problem}"
    failing = (f"{one.destination.shown} is failing: {one.failure.problem}" for one in outputs if one.failure)
    return next(failing, None)
