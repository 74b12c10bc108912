"""Workers as the frontier sees them: their capacity, their heartbeats, and the tasks released to them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from redis import ResponseError

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import BATCH, Key
from crawler.frontier.redis.leases import released_tasks
from crawler.model.queued_request import PageTask

# This spans a few heartbeats, so the report expires soon after the last worker has connected again.
_BROKER_REPORT_SECONDS = 3
# This outlasts the time from a worker's freezing to its replacement.
_CRASH_REPORT_SECONDS = 60

Blame = Literal["culprit", "suspect"]


class HeldLease(NamedTuple):
    """A task that a worker has received and not finished."""

    token: str
    attempts: int
    # What it is waiting for, if that takes long. Time spent waiting for the worker never makes it overdue.
    delay: Literal["", "host", "worker"] = ""


@dataclass(frozen=True)
class HeartbeatReply:
    # Redis's clock, in milliseconds.
    now: int
    # The broker queues with tasks that no worker has received. If such a queue is empty, they were lost.
    unreceived: list[str]
    # There were more expired leases than one call may requeue.
    has_more: bool


def beat(
    redis: RedisConnection,
    worker: str,
    capacity: Mapping[str, int],
    held: Sequence[HeldLease],
    empty_at: Mapping[str, int],
) -> HeartbeatReply:
    """Renew the leases that are `held`, and requeue any that have expired.

    `capacity` and `empty_at` are by broker queue: how many pages this worker runs at once, and when it last
    found that queue empty.
    """
    for start in range(0, max(len(held), 1), BATCH):
        batch = held[start : start + BATCH]
        reply = redis.script("heartbeat", worker=worker, capacity=capacity, held=batch, empty_at=empty_at)
    return HeartbeatReply(reply["now"], list(reply["unreceived"]), reply["has_more"])


class Released(NamedTuple):
    # The tasks to send, and the seconds until more is due, if known.
    tasks: list[PageTask]
    due_in: float | None
    # By broker queue, the share of the workers' capacity that is in use.
    load: dict[str, float]


def release(
    redis: RedisConnection, *, serial_run: str | None = None, spare: int = 0, queues: Sequence[str] = ()
) -> Released:
    """Lease what has come due.

    A process that runs a crawl under --serial names that run, and how many other leases it may have.
    A dedicated worker names its broker queue, to be told that one's load.
    """
    reply = redis.script("release", serial_run=serial_run, spare=spare, queues=queues or None)
    return Released(
        released_tasks(reply), reply["due_in"] / 1000 if "due_in" in reply else None, reply["load"]
    )


class LiveWorker(NamedTuple):
    name: str
    # A broker queue that it serves, and how many of that one's pages it runs at once.
    queue: str
    capacity: int


def live_workers(redis: RedisConnection) -> list[LiveWorker]:
    seconds, _ = redis.command("TIME")
    entries = redis.command("ZRANGEBYSCORE", redis.key(Key.WORKERS), int(seconds) * 1000, "+inf")
    fields = (entry.decode().split(" ", 2) for entry in entries)
    # "stalled" is no queue, but the room that a worker has for fetches that only wait.
    return sorted(LiveWorker(name, queue, int(size)) for queue, size, name in fields if queue != "stalled")


def report_broker(redis: RedisConnection, problem: Key, detail: str) -> None:
    # A full Redis refuses the report, and `status` then names that cause instead.
    with suppress(ResponseError):
        redis.command("SET", redis.key(problem), detail, "EX", _BROKER_REPORT_SECONDS)


def report_crash(redis: RedisConnection, worker: str, blamed: Mapping[str, Blame]) -> None:
    """Say which of a worker's leases are charged if they end now. An empty report takes that back."""
    key = redis.key(Key.CRASH_REPORT, worker=worker)
    with suppress(ResponseError):
        redis.command("DEL", key)
        if blamed:
            fields = [word for pair in blamed.items() for word in pair]
            redis.commands(("HSET", key, *fields), ("EXPIRE", key, _CRASH_REPORT_SECONDS))


def leave(redis: RedisConnection, worker: str) -> None:
    """Take a worker's capacity out of the cluster, so that no more tasks are released for it."""
    redis.script("remove_worker", worker=worker)


def requeue_unstarted(redis: RedisConnection, tokens: Sequence[str]) -> None:
    """Requeue the leases of tasks that will never start."""
    for start in range(0, len(tokens), BATCH):
        redis.script("requeue_unstarted", tokens=tokens[start : start + BATCH])


def remove_dead(redis: RedisConnection, worker: str, *, crashed: bool) -> None:
    """Requeue all that a dead worker held, without waiting for its leases to expire."""
    redis.scan_script("remove_worker", worker=worker, is_dead=True, crashed=crashed)
