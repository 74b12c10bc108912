"""The reply of lua/status.lua, typed. Times are milliseconds on Redis's clock."""

from dataclasses import dataclass
from typing import Literal

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import RunFields


@dataclass(frozen=True)
class HostSnapshot:
    host: str
    queued: int
    active: int
    done: int
    failed: int
    interval: float
    connections: int
    due: float
    delay: int
    slowdown: float
    paused_until: int
    held_until: int
    is_paused: bool
    abandoned: Literal["dropped", "down"] | None = None


@dataclass(frozen=True)
class RunSnapshot:
    now: int
    run: RunFields
    stats: dict[str, int]
    hosts: list[HostSnapshot]
    host_count: int
    elapsed: int
    is_spent: bool
    is_full: bool
    store_is_behind: bool
    # When the oldest commit in the outbox was made, or `now` if there is none.
    outbox_since: int
    # How many leases are neither being fetched nor parsed.
    waiting: int
    # When each command that is still seeding last added seeds.
    seeders: list[str]
    # "QUEUE CAPACITY NAME" for each live worker.
    workers: list[str]
    lost_broker: str | None = None

    @property
    def served_queues(self) -> set[str]:
        return {worker.split()[0] for worker in self.workers}

    @property
    def lacks_browser(self) -> bool:
        return bool(self.run.renders) and not self.run.serial and "render" not in self.served_queues


def read_snapshot(redis: RedisConnection, run_id: str, hosts: int) -> RunSnapshot | None:
    if not (reply := redis.script("status", run=run_id, hosts=hosts)):
        return None
    reply["run"] = RunFields(**reply["run"])
    reply["hosts"] = [HostSnapshot(**host) for host in reply["hosts"]]
    return RunSnapshot(**reply)
