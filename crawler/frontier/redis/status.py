"""A run at one instant: its counts, its hosts, and what it waits for."""

from dataclasses import dataclass, field

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import Key
from crawler.frontier.redis.snapshot import HostSnapshot, read_snapshot
from crawler.frontier.redis.waits import RECENT, Wait, host_wait, run_waits
from crawler.reasons import Reason


@dataclass(frozen=True)
class HostStatus:
    host: str
    queued: int
    active: int
    done: int
    failed: int
    # The requests a second that are allowed now, after Crawl-delay and any slowdown. None is no limit.
    rate: float | None
    connections: int
    crawl_delay: float
    slowed: bool
    wait: Wait | None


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
    # What counts against --max-pages: requests that were fetched, except redirects and sitemaps.
    pages: int
    # Of `active`, those being fetched or parsed.
    in_flight: int
    # Seconds spent running.
    elapsed: float
    budget_spent: bool
    workers: int
    # Commits that have yet to reach the result store, and the age of the oldest.
    outbox: int
    outbox_seconds: float
    # Whether some process that drains the outbox has had the result store open lately.
    store_reached: bool
    # What the run as a whole is waiting for. Each host has its own `wait`.
    waits: list[Wait]
    # Counts by outcome, then by reason.
    reasons: dict[str, dict[str, int]]
    statuses: dict[str, int]
    retries: int
    bytes: int
    # How many hosts have requests queued, and the first of them.
    host_count: int
    hosts: list[HostStatus]
    # It has pages to render, and no worker with a browser is running.
    lacks_browser: bool
    # Every counter of the run, by its name in Redis.
    counters: dict[str, int] = field(repr=False)

    @property
    def succeeded(self) -> int:
        """The pages that were fetched and parsed, or whose type the spider did not want."""
        return self.done - sum(
            self.reasons["done"].get(reason, 0) for reason in (Reason.REDIRECT, Reason.SITEMAP)
        )


def read_status(redis: RedisConnection, run_id: str, hosts: int = 20) -> Status | None:
    """The status, with the first few `hosts` that have requests queued. None if the run is gone."""
    if not (snapshot := read_snapshot(redis, run_id, hosts)):
        return None
    run, stats, now = snapshot.run, snapshot.stats, snapshot.now
    return Status(
        name=run.name,
        run=run.number,
        state=run.state,
        discovered=run.discovered,
        # A request in a long back-off has a lease, but to a user it is waiting in the queue.
        queued=run.queued + run.resting,
        active=run.active - run.resting,
        done=run.done,
        failed=run.failed,
        skipped=run.skipped,
        items=run.items,
        pages=run.pages,
        in_flight=run.active - snapshot.waiting,
        elapsed=snapshot.elapsed / 1000,
        budget_spent=snapshot.is_spent,
        workers=len({worker.split(" ", 2)[2] for worker in snapshot.workers}),
        outbox=run.committed - run.drained,
        outbox_seconds=(now - snapshot.outbox_since) / 1000,
        store_reached=now - run.store_reached_at < RECENT,
        waits=run_waits(snapshot) if run.state == "running" else [],
        reasons={outcome: _counts(stats, outcome) for outcome in ("done", "failed", "skipped")},
        statuses=_counts(stats, "status"),
        retries=stats.get("retries", 0),
        bytes=stats.get("bytes", 0),
        host_count=snapshot.host_count,
        hosts=[_host_status(host, now) for host in snapshot.hosts],
        lacks_browser=snapshot.lacks_browser,
        counters=stats,
    )


def all_statuses(redis: RedisConnection, hosts: int = 20) -> dict[str, Status]:
    """The status of every crawl's current run, by the run's id, in the order of the crawls' names."""
    crawls = sorted(redis.command("HGETALL", redis.key(Key.CRAWLS)).items())
    run_ids = [run_id.decode() for _, run_id in crawls]
    return {run_id: status for run_id in run_ids if (status := read_status(redis, run_id, hosts))}


def count_throttled_hosts(redis: RedisConnection, run_id: str) -> int:
    """How many hosts with queued requests are slowed down or paused because of their responses."""
    return sum(reply["count"] for reply in redis.scan_script("count_throttled", run=run_id))


def read_memory(redis: RedisConnection) -> tuple[int, int]:
    """The bytes that count against Redis's limit, and that limit, which is 0 if there is none."""
    info = redis.command("INFO", "memory")
    return info["used_memory"] - info.get("mem_not_counted_for_evict", 0), info.get("maxmemory", 0)


def _counts(stats: dict[str, int], group: str) -> dict[str, int]:
    """The counters named "GROUP:NAME", by NAME, with the largest first."""
    found = {name.partition(":")[2]: n for name, n in stats.items() if name.startswith(f"{group}:") and n}
    return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))


def _host_status(host: HostSnapshot, now: int) -> HostStatus:
    return HostStatus(
        host=host.host,
        queued=host.queued,
        active=host.active,
        done=host.done,
        failed=host.failed,
        rate=round(1000 / host.interval, 6) if host.interval else None,
        connections=host.connections,
        crawl_delay=host.delay / 1000,
        slowed=host.slowdown > 0,
        wait=host_wait(host, now),
    )
