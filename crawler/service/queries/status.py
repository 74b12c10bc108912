"""How far a crawl is, and what it waits for."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from crawler.engine import run_hooks
from crawler.engine.run_hooks import Section
from crawler.frontier.redis import jobs, runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status, all_statuses
from crawler.model.health import Health
from crawler.model.record import StoreError
from crawler.runtime.cluster import Cluster
from crawler.runtime.run_health import readable_healths
from crawler.service.queries.job_figures import OutputStatus, ScheduleStatus
from crawler.service.queries.waits import host_waiting_for, waiting_for


@dataclass(frozen=True)
class HostFigures:
    host: str
    queued: int
    active: int
    done: int
    failed: int
    rate: float | None
    connections: int
    crawl_delay: float
    slowed: bool
    waiting_for: str | None


@dataclass(frozen=True)
class CrawlStatus:
    """docs/python.md explains each field."""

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
    pages: int
    in_flight: int
    elapsed: float
    budget_spent: bool
    workers: int
    outbox: int
    outbox_seconds: float
    duplicate_items: int
    differing_duplicates: int
    reasons: dict[str, dict[str, int]]
    statuses: dict[str, int]
    retries: int
    bytes: int
    host_count: int
    spilled: int
    stop_reason: str | None
    hosts: list[HostFigures]
    waiting_for: list[str]
    health: Health | None = None
    published_run: int | None = None
    not_followed: dict[str, int] | None = None
    outputs: list[OutputStatus] = field(default_factory=list)
    schedule: ScheduleStatus | None = None
    # What the features add.
    sections: Sequence[Section] = ()

    def to_dict(self) -> dict[str, Any]:
        """What `crawlery status --json` prints."""
        shown = asdict(replace(self, health=None, sections=()))
        del shown["sections"]
        for section in self.sections:
            shown |= section.fields
        return shown | {"health": self.health.exported() if self.health else None}


def of_crawl(cluster: Cluster, name: str) -> CrawlStatus:
    # Only `find` explains a name that is unknown.
    run = cluster.find(name)
    return full_status(cluster, *cluster.current(name) or (run, cluster.status(run)))


def of_all_crawls(cluster: Cluster) -> list[CrawlStatus]:
    by_run = all_statuses(cluster.redis) if cluster.may_have_crawls else {}
    healths = readable_healths(cluster, by_run)
    # A store may take seconds to fail, so it is not asked again.
    stores_with_jobs, found = set(jobs.store_urls(cluster.redis) if by_run else ()), []
    for id, status in by_run.items():
        if run := runs.load(cluster.redis, id):
            crawl = replace(
                describe_run(cluster, status),
                health=healths.get(id),
                sections=_sections(cluster, run, status),
            )
            try:
                crawl = _with_jobs(cluster, run, crawl) if run.config.store_id in stores_with_jobs else crawl
            except StoreError:
                stores_with_jobs.discard(run.config.store_id)
            found.append(crawl)
    return found


def _with_jobs(cluster: Cluster, run: Run, crawl: CrawlStatus) -> CrawlStatus:
    # These import SQLAlchemy, which would delay the start of a crawl.
    from crawler.service.queries.jobs import describe_schedule, outputs_of
    from crawler.store.jobs.definitions import schedule_of

    store = cluster.store_of(run)
    schedule = schedule_of(store, run.name)
    return replace(
        crawl,
        outputs=outputs_of(store, run.name, has_workers=bool(crawl.workers)),
        schedule=describe_schedule(cluster, store, schedule) if schedule else None,
    )


def full_status(cluster: Cluster, run: Run, status: Status) -> CrawlStatus:
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.service.publishing import published_number
    from crawler.store.queries import refusal_counts

    health = published = not_followed = None
    crawl = describe_run(cluster, status)
    with suppress(StoreError):
        not_followed = refusal_counts(cluster.store_of(run), run.id)
        health = readable_healths(cluster, {run.id: status}).get(run.id)
        published = published_number(cluster.store_of(run).runs(run.name))
        crawl = _with_jobs(cluster, run, crawl)
    sections = _sections(cluster, run, status, is_detailed=True)
    return replace(
        crawl,
        health=health,
        published_run=published,
        not_followed=not_followed,
        sections=sections,
    )


def describe_run(cluster: Cluster, status: Status) -> CrawlStatus:
    """The part of a status that is quick to get, as for a display of progress."""
    settings = cluster.settings
    hosts = [
        _copied(HostFigures, host, waiting_for=host_waiting_for(host, status, settings))
        for host in status.hosts
    ]
    described: CrawlStatus = _copied(
        CrawlStatus,
        status,
        state=status.state if status.has_ended else "running",
        differing_duplicates=status.fields.differing_duplicates,
        hosts=hosts,
        waiting_for=waiting_for(status, settings) + run_hooks.waits_of(cluster.redis, status),
    )
    return described


def _copied(kind: Any, source: object, **others: object) -> Any:
    """A dataclass whose fields come from the source's attributes of the same names, or else from `others`."""
    copied = {one.name: getattr(source, one.name) for one in fields(kind) if hasattr(source, one.name)}
    return kind(**copied | others)


def _sections(cluster: Cluster, run: Run, status: Status, *, is_detailed: bool = False) -> list[Section]:
    live = cluster.live(run, status)
    return [
        one for hooks in run_hooks.of_all_features() if (one := hooks.status(live, is_detailed=is_detailed))
    ]
