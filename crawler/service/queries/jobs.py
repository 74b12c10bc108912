"""How far a crawl's outputs are, and when its schedule is due."""

from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from crawler.frontier.redis import jobs
from crawler.model.delivery import Delivery, Kind
from crawler.model.record import StoredRun, StoreError
from crawler.runtime.cluster import Cluster
from crawler.service.backlog import runs_ahead_of
from crawler.service.queries.job_figures import OutputStatus, ScheduleStatus
from crawler.store.jobs import definitions, deliveries
from crawler.store.jobs.definitions import Schedule
from crawler.store.queries import count_items_after
from crawler.store.store import Store
from crawler.wording import format_duration

# Workers take a moment to notice that a run is due, and to load its spider.
_LATE_SECONDS = 15


def schedules(cluster: Cluster) -> list[ScheduleStatus]:
    """Every schedule, with its next and last runs."""
    found = [
        describe_schedule(cluster, store, one)
        for store in stores_with_jobs(cluster)
        for one in definitions.schedules(store)
    ]
    return sorted(found, key=lambda one: one.name)


def stores_with_jobs(cluster: Cluster) -> list[Store]:
    """The configured one, and those others of the cluster's that this machine can open."""
    stores = [cluster.configured_store(create=False)] if cluster.settings.may_have_store else []
    for id, url in jobs.store_urls(cluster.redis).items() if cluster.may_have_crawls else ():
        with suppress(StoreError):
            if all(id != one.id for one in stores) and (store := cluster.store_at(url)).id == id:
                stores.append(store)
    return stores


def describe_schedule(cluster: Cluster, store: Store, schedule: Schedule) -> ScheduleStatus:
    zone, stored = ZoneInfo(schedule.timezone), store.runs(schedule.crawl)
    last, why_late = stored[-1] if stored else None, schedule.failure.problem if schedule.failure else None
    _, status = cluster.current(schedule.crawl, hosts=0) or (None, None)
    if not why_late and schedule.due_at < store.database.now() - _LATE_SECONDS:
        is_running = status and status.workers and not status.has_ended
        why_late = (
            f"run {status.run} has not ended"
            if status and is_running
            else "no worker that can write to the result store is running"
        )
    state = "unfinished" if not status else status.state if status.has_ended else "running"
    return ScheduleStatus(
        *(schedule.crawl, schedule.cron, schedule.timezone, schedule.keep),
        next_run_at=datetime.fromtimestamp(schedule.due_at, zone).isoformat(timespec="seconds"),
        why_late=why_late,
        last_run=last.number if last else None,
        last_run_at=datetime.fromtimestamp(last.started_at, zone).isoformat(timespec="seconds")
        if last
        else None,
        last_run_state=(last.ending.verdict if last.ending and state != "running" else state)
        if last
        else None,
    )


def outputs_of(store: Store, name: str, *, has_workers: bool) -> list[OutputStatus]:
    found = deliveries.of_crawl(store, name)
    stored = store.runs(name) if found else []
    return [_describe_output(store, delivery, stored, has_workers) for delivery in found]


def _describe_output(
    store: Store, delivery: Delivery, stored: list[StoredRun], has_workers: bool
) -> OutputStatus:
    destination, cursor, failure = delivery.destination, delivery.cursor, delivery.failure
    ahead = runs_ahead_of(delivery, stored)
    # The cursor moves before a message is confirmed.
    is_end_unconfirmed = delivery.has_pending and bool(cursor.ended) and destination.kind == Kind.WEBHOOK
    runs_behind = sum(bool(run.ending) or run is not stored[-1] for run in ahead) + is_end_unconfirmed
    items_behind = cursor.unconfirmed_items
    for run in ahead if destination.is_live else ():
        items_behind += count_items_after(store, run.id, cursor.last_item if run.number == cursor.run else 0)
    why = None
    if failure:
        why = failure.problem
        if (pause := failure.retry_at - store.database.now()) > deliveries.MAX_PAUSE_SECONDS:
            why += f"; it has asked for a pause, which ends in {format_duration(pause)}"
    elif runs_behind or items_behind:
        why = "it is being written" if has_workers else "no workers are running"
    failing_seconds = max(0, store.database.now() - failure.since) if failure else None
    return OutputStatus(
        destination.shown, str(destination.kind), runs_behind, items_behind, why, failing_seconds
    )
