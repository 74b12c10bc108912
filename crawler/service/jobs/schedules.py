"""Starting the runs that are due, and pruning the old ones.

The id of a run is stored before it begins, and its schedule moves on only once it has all its seeds. So
whoever takes over after a kill completes that same run, and begins no second one.
"""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crawler.errors import Conflict, CrawleryError, Unavailable
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.runtime.cluster import Cluster
from crawler.service.backlog import needed_runs
from crawler.service.cron import next_time
from crawler.service.jobs import seeder
from crawler.service.pruning import prune
from crawler.service.run_changes import holds_up_schedule
from crawler.store.jobs import definitions
from crawler.store.jobs.definitions import Schedule
from crawler.store.jobs.leases import NOT_FAILING, Lease
from crawler.store.store import Store

log = logging.getLogger(__name__)

# Another worker may have what this one lacks, so the others try again sooner than it does.
_PAUSE_FOR_ALL_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 60


class Schedules:
    def __init__(self, cluster: Cluster, store: Store, spider_folders: Sequence[Path]) -> None:
        self._cluster, self._store, self._spider_folders = cluster, store, spider_folders
        # By crawl: when this process may try again after a failure, and its runs at the last pruning.
        self._paused_until: dict[str, float] = {}
        self._pruned: dict[str, object] = {}

    def may_try(self, schedule: Schedule) -> bool:
        return not schedule.failure or self._paused_until.get(schedule.crawl, 0) <= time.monotonic()

    def start(self, seen: Schedule) -> None:
        crawl = seen.crawl
        # Waiting for the run before is usual, and needs no lease.
        with suppress(Unavailable):
            if not (seen.starting_run or seen.failure) and self._is_busy(
                runs.find(self._cluster.redis, crawl)
            ):
                return
        with definitions.lease(self._store, crawl) as lease:
            if not (lease and (schedule := definitions.schedule_of(self._store, crawl))):
                return
            try:
                self._start(schedule, lease)
            except CrawleryError as error:
                if not schedule.failure or schedule.failure.problem != str(error):
                    log.warning(
                        'The scheduled run of "%s" cannot start: %s', crawl, error, extra={"crawl": crawl}
                    )
                count = schedule.failure.count if schedule.failure else 0
                self._paused_until[crawl] = time.monotonic() + min(2 + 3 * count, _LONGEST_PAUSE_SECONDS)
                lease.note_failure(str(error), _PAUSE_FOR_ALL_SECONDS)

    def _is_busy(self, run: Run | None) -> bool:
        return bool(run and not self._cluster.status(run, hosts=0).has_ended and not self._lacks_seeds(run))

    def _lacks_seeds(self, run: Run) -> bool:
        return run.state == "running" and runs.is_being_seeded(self._cluster.redis, run, seeder.SEEDING_ID)

    def _start(self, schedule: Schedule, lease: Lease) -> None:
        now = self._store.database.now()
        # However many times were missed, the next is counted from now.
        next_due_at = next_time(schedule.cron, schedule.timezone, now)
        current = runs.find(self._cluster.redis, schedule.crawl)
        has_begun = bool(current and current.id == schedule.starting_run)
        if current and self._lacks_seeds(current):
            lease.update(starting_run=current.id)
            seeder.seed_in_child(
                self._cluster, schedule.crawl, current.id, schedule.due_at, self._spider_folders
            )
        elif not has_begun and schedule.due_at <= now and not self._is_busy(current):
            self._refuse_stopped(current)
            lease.update(starting_run=(run_id := self._id_for_the_run(schedule)))
            seeder.seed_in_child(self._cluster, schedule.crawl, run_id, schedule.due_at, self._spider_folders)
            has_begun = True
        lease.update(due_at=next_due_at if has_begun else schedule.due_at, starting_run=None, **NOT_FAILING)

    def _id_for_the_run(self, schedule: Schedule) -> str:
        """A process that has lost the lease may still begin the run. With one id, both begin the same."""
        is_spent = any(run.id == schedule.starting_run for run in self._store.runs(schedule.crawl))
        return schedule.starting_run if schedule.starting_run and not is_spent else os.urandom(5).hex()

    def _refuse_stopped(self, run: Run | None) -> None:
        if run and holds_up_schedule(self._cluster.status(run, hosts=0)):
            raise Conflict(f"run {run.number} is stopped; `crawlery resume {run.name}` lets the crawl go on")

    def prune(self) -> None:
        for schedule in definitions.schedules(self._store):
            stored = self._store.runs(schedule.crawl) if schedule.keep else []
            # A run that is going on does not count yet.
            keep = (schedule.keep or 0) + bool(stored and not stored[-1].ending)
            if len(stored) > keep:
                state = keep, stored[-1], needed_runs(self._store, schedule.crawl, stored)
                if self._pruned.get(schedule.crawl) != state:
                    self._prune(schedule.crawl, keep, state)

    def _prune(self, crawl: str, keep: int, state: object) -> None:
        """One crawl's error must not keep the others from being pruned."""
        try:
            with suppress(Conflict):
                prune(self._cluster, crawl, keep=keep)
        except Unavailable:
            raise
        except CrawleryError as error:
            log.warning('The old runs of "%s" cannot be pruned: %s', crawl, error, extra={"crawl": crawl})
        self._pruned[crawl] = state
