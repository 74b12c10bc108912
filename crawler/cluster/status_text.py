"""A run's status in words, for the terminal and for `status --json`."""

import time
from dataclasses import asdict
from datetime import datetime
from typing import Any

from crawler.cluster.settings import Settings
from crawler.frontier.redis.status import HostStatus, Status
from crawler.frontier.redis.waits import Wait, WaitReason

_HOSTS_NAMED = 3
# The latest time that a datetime can hold is a little after this.
_LATEST_TIME = 250e9

_STORE_IS_BEHIND = "the result store is {amount:,} behind{on_hold}: "
_SENTENCES = {
    WaitReason.REDIS_FULL: "Redis is full; raise its maxmemory or delete a crawl",
    WaitReason.SERIAL_RUN_ENDED: (
        "its `run --serial` has ended; run it again, or hand it to workers with `{resume}`"
    ),
    WaitReason.NO_WORKERS: "no workers are running; start some with `{worker}`",
    WaitReason.BROKER_LOST: "a worker has lost the broker at {detail}; check that it runs there",
    WaitReason.NO_BROWSER: 'no browser worker is running; `{worker}` starts one, given the "browser" extra',
    WaitReason.SPIDER_PROBLEM: "a worker cannot load the spider: {detail}",
    WaitReason.STORE_PROBLEM: _STORE_IS_BEHIND + "{detail}",
    WaitReason.STORE_NOT_DRAINED: _STORE_IS_BEHIND + "nothing is writing to it",
    WaitReason.STORE_SLOW: _STORE_IS_BEHIND + "it is slow",
    WaitReason.SEEDING_STALLED: "seeding has not completed; run that command again, or go on with `{resume}`",
    WaitReason.LONG_BACKOFF: "long back-offs: {amount:,} requests will be retried later",
}
# Each of these follows "HOST is".
_HOST_PHRASES = {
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
    sentences = [_sentence(wait, settings) for wait in status.waits]
    hosts = [f"{host.host} is {host_waiting_for(host)}" for host in status.hosts if host.wait]
    return sentences + (hosts[:_HOSTS_NAMED] if status.state == "running" else [])


def host_waiting_for(host: HostStatus) -> str | None:
    if not (wait := host.wait):
        return None
    return _HOST_PHRASES[wait.reason].format(until=_clock_time(wait.until), amount=wait.amount)


def status_json(status: Status, settings: Settings) -> dict[str, Any]:
    """What `status --json` and `Crawl.stats()` give."""
    shown = asdict(status)
    for internal in ("counters", "store_reached", "lacks_browser", "waits"):
        del shown[internal]
    for fields, host in zip(shown["hosts"], status.hosts, strict=True):
        del fields["wait"]
        fields["waiting_for"] = host_waiting_for(host)
    return shown | {"waiting_for": waiting_for(status, settings)}


def _sentence(wait: Wait, settings: Settings) -> str:
    return _SENTENCES[wait.reason].format(
        detail=wait.detail,
        amount=wait.amount,
        on_hold=", so fetching is on hold" if wait.pauses_fetching else "",
        worker=settings.command("worker"),
        resume=settings.command("resume"),
    )


def _clock_time(moment: float) -> str:
    form = "%H:%M:%S" if moment - time.time() < 12 * 3600 else "%Y-%m-%d %H:%M"
    return datetime.fromtimestamp(min(moment, _LATEST_TIME)).strftime(form)
