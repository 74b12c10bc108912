"""What monitoring reads from the frontier."""

from dataclasses import dataclass

from crawler.frontier.connection import RedisConnection
from crawler.frontier.status import Status, read_status


@dataclass(frozen=True)
class Reading:
    status: Status
    throttled_hosts: int


def read_crawls(redis: RedisConnection) -> list[Reading]:
    """The current run of every crawl."""
    readings = {}
    for run_id in map(bytes.decode, redis.command("HVALS", redis.key("crawls"))):
        if status := read_status(redis, run_id, hosts=0):
            throttled = _throttled_hosts(redis, run_id) if status.state == "running" else 0
            readings[status.name] = Reading(status, throttled)
    return [readings[name] for name in sorted(readings)]


def read_memory(redis: RedisConnection) -> tuple[int, int]:
    """The bytes that count against Redis's limit, and that limit, which is 0 if there is none."""
    info = redis.command("INFO", "memory")
    return info["used_memory"] - info.get("mem_not_counted_for_evict", 0), info.get("maxmemory", 0)


def _throttled_hosts(redis: RedisConnection, run_id: str) -> int:
    count, cursor = 0, None
    while cursor != "0":
        reply = redis.script("throttled", run=run_id, cursor=cursor or "0")
        count, cursor = count + reply["count"], reply["cursor"]
    return count
