"""A run at one instant: its counts, its hosts, and what it waits for."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from crawler.frontier.connection import LEASE_SECONDS, RedisConnection
from crawler.frontier.workers import lost_broker
from crawler.reasons import Reason

# A problem that no worker has repeated for this many milliseconds is over.
_RECENT = 5000
# A shorter wait for a host is ordinary politeness.
_NOTICEABLE = 2000


@dataclass(frozen=True)
class HostStatus:
    host: str
    queued: int
    active: int
    done: int
    failed: int
    # Requests a second as they are allowed now, after Crawl-delay and any slowing; None is no limit.
    rate: float | None
    connections: int
    crawl_delay: float
    slowed: bool
    waiting_for: str | None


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
    # What counts against --max-pages: requests that were fetched, less redirects and sitemaps.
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
    # Whether anything that drains has had the result store open lately.
    store_reached: bool
    waiting_for: list[str]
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

    def as_dict(self) -> dict[str, Any]:
        """What `status --json` promises."""
        internal = ("counters", "store_reached", "lacks_browser")
        return {name: value for name, value in asdict(self).items() if name not in internal}

    @property
    def succeeded(self) -> int:
        """Pages that were fetched and parsed, or passed over for their type."""
        return self.done - sum(
            self.reasons["done"].get(reason, 0) for reason in (Reason.REDIRECT, Reason.SITEMAP)
        )


def read_status(redis: RedisConnection, run_id: str, hosts: int = 20) -> Status | None:
    reply = redis.script("status", run=run_id, hosts=hosts)
    if not reply:
        return None
    run, counters, now = defaultdict(int, reply["run"]), reply["stats"], reply["now"]
    described = [_host_status(host, now) for host in reply["hosts"]]
    return Status(
        name=run["name"],
        run=run["number"],
        state=run["state"],
        discovered=run["discovered"],
        queued=run["queued"] + run["resting"],
        active=run["active"] - run["resting"],
        done=run["done"],
        failed=run["failed"],
        skipped=run["skipped"],
        items=run["items"],
        pages=run["pages"],
        in_flight=run["active"] - reply["waiting"],
        elapsed=reply["elapsed"] / 1000,
        budget_spent=reply["spent"],
        workers=len({member.split(" ", 2)[2] for member in reply["workers"]}),
        outbox=run["committed"] - run["drained"],
        outbox_seconds=(now - reply.get("outbox_since", now)) / 1000,
        store_reached=now - run["store_reached_at"] < _RECENT,
        waiting_for=_waits(redis, reply, run, described) if run["state"] == "running" else [],
        reasons={outcome: _counts(counters, outcome) for outcome in ("done", "failed", "skipped")},
        statuses=_counts(counters, "status"),
        retries=counters.get("retries", 0),
        bytes=counters.get("bytes", 0),
        host_count=reply["host_count"],
        hosts=described,
        lacks_browser=_lacks_browser(reply, run),
        counters=counters,
    )


def all_statuses(redis: RedisConnection) -> list[Status]:
    """The current run of every crawl, by name."""
    current = redis.command("HVALS", redis.key("crawls"))
    found = (read_status(redis, run_id.decode()) for run_id in current)
    return sorted(filter(None, found), key=lambda status: status.name)


def _counts(counters: dict[str, int], group: str) -> dict[str, int]:
    found = {name.partition(":")[2]: n for name, n in counters.items() if name.startswith(f"{group}:") and n}
    return dict(sorted(found.items(), key=lambda pair: (-pair[1], pair[0])))


def _host_status(host: dict[str, Any], now: int) -> HostStatus:
    return HostStatus(
        host=host["host"],
        queued=host["queued"],
        active=host["active"],
        done=host["done"],
        failed=host["failed"],
        rate=round(1000 / host["interval"], 6) if host["interval"] else None,
        connections=host["connections"],
        crawl_delay=host["delay"] / 1000,
        slowed=host["slowdown"] > 0,
        waiting_for=_host_wait(host, now),
    )


def _host_wait(host: dict[str, Any], now: int) -> str | None:
    if host["paused"]:
        return "paused by `crawlery tune`"
    if host.get("written_off"):
        return f"{host['written_off']}, so its queue is ending unfetched"
    if host["paused_until"] > now:
        return f"paused until {_clock_time(host['paused_until'], now)} by its Retry-After"
    if host["held_until"] > now + _NOTICEABLE / 4:
        return f"held until {_clock_time(host['held_until'], now)} for its robots.txt"
    if host["interval"] > _NOTICEABLE and host["due"] > now:
        # The interval is the longer of the two, stretched by any slowing.
        is_delayed = host["delay"] >= round(host["interval"] * (1 - host["slowdown"]))
        cause = f"Crawl-delay of {host['delay'] / 1000:g} s" if is_delayed else "rate"
        return f"not due until {_clock_time(host['due'], now)} under its {cause}"
    return None


def _clock_time(moment: float, now: int) -> str:
    latest = 250e12  # The end of what a date can hold.
    form = "%H:%M:%S" if moment - now < 12 * 3600_000 else "%Y-%m-%d %H:%M"
    return datetime.fromtimestamp(min(moment, latest) / 1000).strftime(form)


def _lacks_browser(reply: dict[str, Any], run: dict[str, Any]) -> bool:
    has_browser = any(member.startswith("render ") for member in reply["workers"])
    return bool(run["renders"] and not run["serial"] and not has_browser)


def _waits(
    redis: RedisConnection, reply: dict[str, Any], run: dict[str, Any], hosts: list[HostStatus]
) -> list[str]:
    now, waits = reply["now"], []
    lanes = {member.split()[0] for member in reply["workers"]}
    if reply["full"]:
        waits.append("Redis is full; raise its maxmemory or delete a crawl")
    if run["serial"] and "serial" not in lanes:
        waits.append(
            "its `run --serial` has ended; run it again, or hand it to workers with `crawlery resume`"
        )
    elif not run["serial"] and lanes <= {"serial"}:
        waits.append("no workers are running; start some with `crawlery worker`")
    elif not run["serial"] and (broker := lost_broker(redis)):
        waits.append(f"a worker has lost the broker at {broker}; check that it runs there")
    elif _lacks_browser(reply, run):
        waits.append('no browser worker is running; `crawlery worker` starts one, given the "browser" extra')
    if now - run["spider_problem_at"] < _RECENT:
        waits.append(f"a worker cannot load the spider: {run['spider_problem']}")
    if reply["store_is_behind"] or now - reply.get("outbox_since", now) > _RECENT:
        cause = run["store_problem"] if now - run["store_problem_at"] < 3 * _RECENT else None
        cause = cause or ("nothing is writing to it" if now - run["drainer_at"] > _RECENT else "it is slow")
        held = ", so fetching is on hold" if reply["store_is_behind"] else ""
        waits.append(f"the result store is {run['committed'] - run['drained']:,} behind{held}: {cause}")
    if any(now - int(last) > LEASE_SECONDS * 1000 for last in reply["seeders"]):
        waits.append("seeding has not completed; run that command again, or go on with `crawlery resume`")
    if run["resting"]:
        waits.append(f"long back-offs: {run['resting']:,} requests will be retried later")
    return waits + [f"{host.host} is {host.waiting_for}" for host in hosts if host.waiting_for][:3]
