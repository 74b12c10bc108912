"""A run at one instant, as lua/status.lua reads it. waits.py works out from this what the run waits for."""

from dataclasses import dataclass
from typing import Literal

from crawler.frontier.protocol import NOT_PAGES
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key, RunFields

# A worker's report, such as of a problem, is shown for this many milliseconds unless it is repeated.
REPORT_LIFETIME = 5000
_RUN_FIELDS = frozenset(RunFields.__dataclass_fields__)


@dataclass(frozen=True)
class HostStatus:
    host: str
    queued: int
    active: int
    done: int
    failed: int
    connections: int
    # In seconds.
    crawl_delay: float
    is_paused: bool
    # See `HostFields` and `RunHostFields` for the next three, and `host_limits` in hosts.lua for the rest.
    slowdown: float
    paused_until: int
    held_until: int
    interval: float
    due: float
    abandoned: Literal["dropped", "down"] | None = None

    @property
    def rate(self) -> float | None:
        """The requests a second that are allowed now, after Crawl-delay and slowdown. None is no limit."""
        return round(1000 / self.interval, 6) if self.interval else None

    @property
    def slowed(self) -> bool:
        return self.slowdown > 0


@dataclass(frozen=True)
class Status:
    name: str
    run: int
    state: str
    discovered: int
    queued: int
    active: int
    done: int
    failed: int
    skipped: int
    items: int
    # The items that --item-key has left out. One still counts in `items` until it reaches the result store.
    duplicate_items: int
    # What counts against --max-pages: the requests that were fetched, except those in `NOT_PAGES`.
    pages: int
    # How many of the active requests are being fetched or parsed.
    in_flight: int
    # The seconds that it has spent running.
    elapsed: float
    budget_spent: bool
    workers: int
    # The commits that have yet to reach the result store, and the age of the oldest.
    outbox: int
    outbox_seconds: float
    # Counts by outcome, and then by reason.
    reasons: dict[str, dict[str, int]]
    statuses: dict[str, int]
    retries: int
    bytes: int
    # How many hosts have requests queued, and the first few of them.
    host_count: int
    hosts: list[HostStatus]

    # Users do not see the fields below. Times are milliseconds on Redis's clock.
    now: int
    # How far those times are ahead of the real time, because that clock has been set back.
    clock_offset: int
    fields: RunFields
    counters: dict[str, int]
    is_full: bool
    store_is_behind: bool
    # Whether workers have tasks of other crawls.
    others_active: bool
    # When each command that is still seeding last added seeds.
    seeders: list[str]
    # The broker queues that live workers serve.
    served_queues: set[str]
    lost_broker: str | None = None
    blocked_broker: str | None = None
    # Redis's error, while it refuses all writes.
    write_refusal: str | None = None

    @property
    def is_finishing(self) -> bool:
        """Its state is "finished", but it has yet to be checked and judged. To users, it is still running."""
        return bool(self.fields.needs_finishing)

    @property
    def has_ended(self) -> bool:
        return self.state != "running" and not self.is_finishing

    @property
    def has_lost_results(self) -> bool:
        """Whether finishing has found results missing from the store. `stop_reason` then says how many."""
        return bool(self.fields.stop_reason and self.fields.lost_results)

    @property
    def is_finished(self) -> bool:
        return self.state == "finished" and self.has_ended

    @property
    def succeeded(self) -> int:
        """The pages that were fetched and parsed, or whose type the spider did not want."""
        done = self.reasons["done"]
        return self.done - sum(done.get(reason, 0) for reason in NOT_PAGES)

    @property
    def committed_items(self) -> int:
        """All the items that parsers gave, even duplicates and those that a retry has replaced."""
        return self.fields.items + self.fields.retried_items

    @property
    def spilled(self) -> int:
        """How many of the queued requests wait in the result store."""
        return self.fields.spilled

    @property
    def store_reached(self) -> bool:
        """Whether some process that drains the outbox has had the result store open lately."""
        return self.now - self.fields.store_reached_at < REPORT_LIFETIME

    @property
    def stop_reason(self) -> str | None:
        return self.fields.stop_reason or None

    @property
    def lacks_browser(self) -> bool:
        return bool(self.fields.renders) and not self.fields.serial and "render" not in self.served_queues


def read_status(redis: RedisConnection, run_id: str, hosts: int = 20) -> Status | None:
    """The status, with the first few `hosts` that have requests queued. None if the run is gone."""
    if not (reply := redis.script("status", run=run_id, hosts=hosts, reads_only=True)):
        return None
    counters = reply["counters"]
    workers = [worker.split(" ", 2) for worker in reply.pop("workers")]
    # A run that an earlier release began may have fields that no longer mean anything.
    fields = {name: value for name, value in reply.pop("fields").items() if name in _RUN_FIELDS}
    return Status(
        fields=RunFields(**fields),
        hosts=[HostStatus(**host) for host in reply.pop("hosts")],
        workers=len({name for _queue, _capacity, name in workers}),
        served_queues={queue for queue, _capacity, _name in workers},
        reasons={outcome: _group(counters, outcome) for outcome in ("done", "failed", "skipped")},
        statuses=_group(counters, "status"),
        retries=counters.get("retries", 0),
        bytes=counters.get("bytes", 0),
        **reply,
    )


def all_statuses(redis: RedisConnection, hosts: int = 20) -> dict[str, Status]:
    """The status of every crawl's current run, by the run's id, in the order of the crawls' names."""
    crawls = sorted(redis.command("HGETALL", redis.key(Key.CRAWLS)).items())
    run_ids = [run_id.decode() for _, run_id in crawls]
    return {run_id: status for run_id in run_ids if (status := read_status(redis, run_id, hosts))}


def count_throttled_hosts(redis: RedisConnection, run_id: str) -> int:
    """How many hosts with queued requests are slowed down or paused because of their responses."""
    return sum(reply["count"] for reply in redis.scan_script("count_throttled", run=run_id, reads_only=True))


def read_memory(redis: RedisConnection) -> tuple[int, int]:
    """The bytes that count against Redis's limit, and that limit, which is 0 if there is none."""
    info = redis.command("INFO", "memory")
    return info["used_memory"] - info.get("mem_not_counted_for_evict", 0), info.get("maxmemory", 0)


def _group(counters: dict[str, int], group: str) -> dict[str, int]:
    """The counters named "GROUP:NAME", by NAME, with the largest first."""
    found = {name.partition(":")[2]: n for name, n in counters.items() if name.startswith(f"{group}:") and n}
    return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))
