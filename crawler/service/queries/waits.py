"""What a run is waiting for, in words."""

import time
from dataclasses import replace
from datetime import datetime

from crawler.frontier.redis.status import HostStatus, Status
from crawler.frontier.redis.waits import Wait, WaitReason, host_wait, run_waits
from crawler.runtime.settings import Settings
from crawler.wording import pluralize

_MAX_HOSTS_NAMED = 3
# The latest time that a datetime can hold is a little after this.
_LATEST_TIME = 250e9

_STORE_IS_BEHIND = "the result store is {amount:,} behind{on_hold}: "
_SENTENCES = {
    WaitReason.REDIS_FULL: "Redis is full; raise its maxmemory or delete a crawl",
    WaitReason.REDIS_READ_ONLY: "Redis accepts no writes: {detail}",
    WaitReason.SERIAL_RUN_ENDED: (
        "its `run --serial` has ended; run it again, or hand it to workers with `{resume}`"
    ),
    WaitReason.NO_WORKERS: "no workers are running; start some with `{worker}`",
    WaitReason.NO_DEDICATED_WORKER: "the spider's own worker has not started; `run` or `{worker}` starts it",
    WaitReason.BROKER_LOST: "a worker has lost the broker at {detail}; check that it runs there",
    WaitReason.BROKER_BLOCKED: "the broker at {detail} accepts no tasks, as it is low on memory or disk",
    WaitReason.LOCAL_FAULT: "a worker puts pages back, because {detail}",
    WaitReason.NO_BROWSER: 'no browser worker is running; `{worker}` starts one, given the "browser" extra',
    WaitReason.SPIDER_PROBLEM: "a worker cannot load the spider: {detail}",
    WaitReason.STORE_PROBLEM: _STORE_IS_BEHIND + "{detail}",
    WaitReason.STORE_NOT_DRAINED: _STORE_IS_BEHIND + "nothing is writing to it",
    WaitReason.STORE_SLOW: _STORE_IS_BEHIND + "it is slow",
    WaitReason.QUEUE_IN_STORE: "a part of the queue is in the result store: {detail}",
    WaitReason.SEEDING_STALLED: "seeding has not completed; run that command again, or go on with `{resume}`",
    WaitReason.FINISHING: "all requests have ended, and the results are being checked",
    WaitReason.CANNOT_FINISH: "all requests have ended, but the results cannot be checked: {detail}",
    WaitReason.LONG_BACKOFF: "long back-offs: {amount:,} requests will be retried later",
    WaitReason.STUCK: (
        "it is stuck: no request has ended for {detail}, although workers are running and no host or "
        "back-off holds it up; check that every command has the same --broker, or else report this as a bug"
    ),
    WaitReason.HOSTS_SILENT: "hosts are slow to answer {requests}; --timeout limits the wait",
    WaitReason.PAGES_SLOW: "workers are still fetching or parsing {requests}",
    WaitReason.NOT_STARTED: "back-offs, the broker or busy workers are holding up {requests}",
    WaitReason.WORKERS_BUSY: "the workers are busy with other crawls; add some with `{worker}`",
    # The phrases below are printed after "HOST is".
    WaitReason.HOST_PAUSED: "paused by `crawlery tune`",
    WaitReason.HOST_DROPPED: "dropped, so its queue is ending unfetched",
    WaitReason.HOST_DOWN: "down, so its queue is ending unfetched",
    WaitReason.RETRY_AFTER: "paused until {until} by its Retry-After",
    WaitReason.ROBOTS_TXT: "held until {until} for its robots.txt",
    WaitReason.CRAWL_DELAY: "not due until {until} under its Crawl-delay of {amount:g} s",
    WaitReason.RATE: "not due until {until} under its rate",
}


def waiting_for(status: Status, settings: Settings) -> list[str]:
    """A sentence for each thing that a running crawl is waiting for, with the command that helps."""
    sentences = [describe(wait, status.name, settings) for wait in run_waits(status)]
    waits = ((host.host, host_waiting_for(host, status, settings)) for host in status.hosts)
    hosts = [f"{host} is {phrase}" for host, phrase in waits if phrase and status.state == "running"]
    return sentences + hosts[:_MAX_HOSTS_NAMED]


def host_waiting_for(host: HostStatus, status: Status, settings: Settings) -> str | None:
    wait = host_wait(host, status.now)
    if not wait:
        return None
    return describe(replace(wait, until=wait.until - status.clock_offset / 1000), status.name, settings)


def describe(wait: Wait, crawl: str, settings: Settings) -> str:
    return _SENTENCES[wait.reason].format(
        detail=wait.detail,
        amount=wait.amount,
        until=_clock_time(max(0, wait.until)),
        requests=pluralize(int(wait.amount), "request"),
        on_hold=", so fetching is on hold" if wait.pauses_fetching else "",
        worker=settings.command("worker"),
        resume=settings.command("resume", crawl),
    )


def _clock_time(moment: float) -> str:
    form = "%H:%M:%S" if moment - time.time() < 12 * 3600 else "%Y-%m-%d %H:%M"
    return datetime.fromtimestamp(min(moment, _LATEST_TIME)).strftime(form)
