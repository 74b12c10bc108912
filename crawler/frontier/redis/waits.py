"""Why a running crawl, or one of its hosts, is waiting. service/queries/waits.py puts it into words."""

from dataclasses import dataclass
from enum import Enum, auto

from crawler.frontier.redis.layout import LEASE_SECONDS
from crawler.frontier.redis.refusals import explain
from crawler.frontier.redis.status import REPORT_LIFETIME, HostStatus, Status
from crawler.frontier.redis.stuck_runs import stuck_seconds
from crawler.wording import format_duration

# A host's interval is worth mentioning only if it is longer than this many milliseconds.
_LONG_INTERVAL = 2000
# A crawl is not moving if no request has ended for this many milliseconds.
_STANDSTILL = 8000


class WaitReason(Enum):
    REDIS_FULL = auto()
    REDIS_READ_ONLY = auto()
    SERIAL_RUN_ENDED = auto()
    NO_WORKERS = auto()
    NO_DEDICATED_WORKER = auto()
    BROKER_LOST = auto()
    BROKER_BLOCKED = auto()
    LOCAL_FAULT = auto()
    NO_BROWSER = auto()
    SPIDER_PROBLEM = auto()
    STORE_PROBLEM = auto()
    STORE_NOT_DRAINED = auto()
    STORE_SLOW = auto()
    QUEUE_IN_STORE = auto()
    SEEDING_STALLED = auto()
    FINISHING = auto()
    CANNOT_FINISH = auto()
    LONG_BACKOFF = auto()
    # These are given only when no request has ended for a while.
    STUCK = auto()
    HOSTS_SILENT = auto()
    PAGES_SLOW = auto()
    NOT_STARTED = auto()
    WORKERS_BUSY = auto()
    # The rest are about one host.
    HOST_PAUSED = auto()
    HOST_DROPPED = auto()
    HOST_DOWN = auto()
    RETRY_AFTER = auto()
    ROBOTS_TXT = auto()
    CRAWL_DELAY = auto()
    RATE = auto()


# A run gets over these by itself.
ORDINARY_WAITS = (
    *(WaitReason.FINISHING, WaitReason.LONG_BACKOFF, WaitReason.HOSTS_SILENT, WaitReason.PAGES_SLOW),
    *(WaitReason.NOT_STARTED, WaitReason.WORKERS_BUSY, WaitReason.STORE_SLOW),
)
# These say where a crawl's requests are, but not why they stay there.
_SYMPTOMS = (WaitReason.STUCK, WaitReason.PAGES_SLOW, WaitReason.NOT_STARTED, WaitReason.WORKERS_BUSY)


@dataclass(frozen=True)
class Wait:
    reason: WaitReason
    # The broker's address, the message of the error, or the time without progress.
    detail: str = ""
    # How many commits or requests are waiting, or the seconds of a Crawl-delay.
    amount: float = 0
    # When the wait ends, in seconds on the clock of `Status.now`.
    until: float = 0
    # The result store is so far behind that fetching has paused.
    pauses_fetching: bool = False


def run_waits(status: Status) -> list[Wait]:
    if status.is_finishing:
        has_problem = status.now - status.fields.store_problem_at < REPORT_LIFETIME
        if has_problem:
            return [Wait(WaitReason.CANNOT_FINISH, status.fields.store_problem)]
        is_at_it = status.workers or status.fields.finisher_until > status.now
        return [Wait(WaitReason.FINISHING if is_at_it else WaitReason.NO_WORKERS)]
    if status.state != "running":
        return []
    if status.write_refusal:
        return [Wait(WaitReason.REDIS_READ_ONLY, "; ".join(explain(status.write_refusal)))]
    run, now, waits = status.fields, status.now, []
    if status.is_full:
        waits.append(Wait(WaitReason.REDIS_FULL))
    if wait := _wait_for_workers(status):
        waits.append(wait)
    if now - run.spider_problem_at < REPORT_LIFETIME:
        waits.append(Wait(WaitReason.SPIDER_PROBLEM, run.spider_problem))
    if now - run.local_fault_at < REPORT_LIFETIME:
        waits.append(Wait(WaitReason.LOCAL_FAULT, run.local_fault))
    if status.store_is_behind or status.outbox_seconds * 1000 > REPORT_LIFETIME:
        waits.append(_wait_for_store(status))
    elif run.spilled and now - run.store_problem_at < REPORT_LIFETIME:
        waits.append(Wait(WaitReason.QUEUE_IN_STORE, run.store_problem))
    if any(now - int(seeded_at) > LEASE_SECONDS * 1000 for seeded_at in status.seeders):
        waits.append(Wait(WaitReason.SEEDING_STALLED))
    if not waits and (seconds := stuck_seconds(status)):
        waits.append(Wait(WaitReason.STUCK, format_duration(seconds)))
    elif not waits and now - run.progressed_at > _STANDSTILL:
        waits += _active_requests(status)
    if run.resting:
        waits.append(Wait(WaitReason.LONG_BACKOFF, amount=run.resting))
    return waits


def has_cause_to_wait(status: Status) -> bool:
    """Whether anything that the frontier knows of explains why no request is ending."""
    run, now = status.fields, status.now
    if any(wait.reason not in _SYMPTOMS for wait in run_waits(status)) or status.seeders:
        return True
    # A dedicated worker watches its own spider, which may take any time to give its next request.
    if run.held_open:
        return True
    if run.stalled or run.retry_due_at > now - REPORT_LIFETIME:
        return True
    # Requests that are leased or claimed anew all the time, and never end, are going round in a circle.
    if status.in_flight and now - run.claimed_at > REPORT_LIFETIME:
        return True
    if status.others_active and now - run.released_at > REPORT_LIFETIME:
        return True
    return any(host_wait(host, now) for host in status.hosts)


def _active_requests(status: Status) -> list[Wait]:
    """Where the active requests are. If there are none, other crawls have the workers or no host is due."""
    stalled = status.fields.stalled
    counts = {
        WaitReason.HOSTS_SILENT: stalled,
        WaitReason.PAGES_SLOW: status.in_flight - stalled,
        WaitReason.NOT_STARTED: status.active - status.in_flight,
    }
    if status.queued > status.fields.resting and not status.active and not _has_waiting_host(status):
        return [Wait(WaitReason.WORKERS_BUSY)]
    return [Wait(reason, amount=count) for reason, count in counts.items() if count > 0]


def _has_waiting_host(status: Status) -> bool:
    return not status.hosts or any(host_wait(host, status.now) for host in status.hosts)


def _wait_for_workers(status: Status) -> Wait | None:
    if status.fields.serial:
        return None if "serial" in status.served_queues else Wait(WaitReason.SERIAL_RUN_ENDED)
    if status.fields.dedicated:
        if status.fields.held_open and status.now - status.fields.checked_in_at > REPORT_LIFETIME:
            return Wait(WaitReason.NO_DEDICATED_WORKER)
    elif not status.served_queues & {"fetch", "render"}:
        return Wait(WaitReason.NO_WORKERS)
    if status.lost_broker:
        return Wait(WaitReason.BROKER_LOST, status.lost_broker)
    if status.blocked_broker:
        return Wait(WaitReason.BROKER_BLOCKED, status.blocked_broker)
    return Wait(WaitReason.NO_BROWSER) if status.lacks_browser else None


def _wait_for_store(status: Status) -> Wait:
    run, now = status.fields, status.now
    if run.store_problem and now - run.store_problem_at < 3 * REPORT_LIFETIME:
        reason = WaitReason.STORE_PROBLEM
    else:
        reason = (
            WaitReason.STORE_NOT_DRAINED if now - run.drainer_at > REPORT_LIFETIME else WaitReason.STORE_SLOW
        )
    return Wait(reason, run.store_problem, status.outbox, 0, status.store_is_behind)


def host_wait(host: HostStatus, now: int) -> Wait | None:
    if host.is_paused:
        return Wait(WaitReason.HOST_PAUSED)
    if host.abandoned:
        return Wait(WaitReason.HOST_DROPPED if host.abandoned == "dropped" else WaitReason.HOST_DOWN)
    if host.paused_until > now:
        return Wait(WaitReason.RETRY_AFTER, until=host.paused_until / 1000)
    # A longer hold is a back-off after a failure. A shorter one only waits for another task's fetch.
    if host.held_until > now + 500:
        return Wait(WaitReason.ROBOTS_TXT, until=host.held_until / 1000)
    if host.interval > _LONG_INTERVAL and host.due > now:
        # The interval comes from the stricter of the rate and the Crawl-delay, stretched by any slowdown.
        is_delayed = host.crawl_delay >= round(host.interval * (1 - host.slowdown)) / 1000
        reason = WaitReason.CRAWL_DELAY if is_delayed else WaitReason.RATE
        return Wait(reason, amount=host.crawl_delay, until=host.due / 1000)
    return None
