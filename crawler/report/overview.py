"""Reads the figures for a run's report. The database counts, so memory does not grow with the run."""

import json
from collections import Counter
from dataclasses import dataclass, field
from http.client import responses
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from crawler.engine.run_hooks import LinkCheck
from crawler.frontier.identity import Identity
from crawler.model.finding_tables import FindingTable, Links, NotedLink
from crawler.model.record import Record
from crawler.store import queries
from crawler.store.store import Store
from crawler.store.tables import IS_VISIBLE, items, pages, runs, url_hash

_MAX_HOSTS, _MAX_DEPTH = 20, 20
MAX_FAILURES = 1000
_TIME_BUCKETS = 120


@dataclass(frozen=True)
class ProgressPoint:
    """How many requests had ended with each outcome, `seconds` after the first request began."""

    seconds: float
    outcomes: dict[str, int]


@dataclass(frozen=True)
class HostTiming:
    origin: str
    responses: int
    mean_seconds: float
    longest_seconds: float


@dataclass(frozen=True)
class Overview:
    complete: bool
    # This is in seconds since the epoch. It is None until a request has ended.
    started_at: float | None
    progress: list[ProgressPoint]
    # The key None counts the requests that got no response.
    statuses: dict[int | None, int]
    depths: dict[int, int]
    slow_hosts: list[HostTiming]
    failure_reasons: dict[str, int]
    failures: list[Record]
    # The titles of the pages that link to the failures, by URL.
    referrer_titles: dict[str, str | None]
    skips: dict[str, int]
    refusals: dict[str, int]
    items: int
    # Each field maps to the number of items that have it, and the number in which it is not empty.
    fields: dict[str, tuple[int, int]]
    # After an audit: by the URL of each failure, all the pages that link to it. Then its other findings.
    referrers: dict[str, Links] = field(default_factory=dict)
    findings: list[FindingTable] = field(default_factory=list)

    @property
    def outcomes(self) -> dict[str, int]:
        return self.progress[-1].outcomes if self.progress else {}

    @property
    def named_statuses(self) -> dict[str, int]:
        return {
            f"{status} {responses.get(status, '')}".strip() if status else "No response": requests
            for status, requests in self.statuses.items()
        }

    @property
    def named_depths(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for depth, requests in self.depths.items():
            counts[str(depth) if depth < _MAX_DEPTH else f"{_MAX_DEPTH} or more"] += requests
        return counts

    def links_to(self, failure: Record) -> Links:
        if (known := self.referrers.get(failure.url)) and known.shown:
            return known
        referrer = failure.referrer
        return Links([NotedLink(referrer, self.referrer_titles.get(referrer))] if referrer else [], 0)


def read_overview(
    store: Store, run_id: str, links: LinkCheck | None = None, *, reads_items: bool = True
) -> Overview:
    failures = list(islice(queries.failures(store, run_id), MAX_FAILURES))
    referrers = {record.referrer for record in failures if record.referrer}
    refusals = queries.refusal_counts(store, run_id)
    item_count, fields = queries.field_coverage(store, run_id, None if reads_items else 0)
    with store.database.reading() as connection:
        row = connection.execute(select(runs).where(runs.c.id == run_id, IS_VISIBLE)).first()
        run = row.run if row else 0
        started_at, progress = _progress(connection, run)
        is_complete = bool(row and row.state == "complete")
        return Overview(
            complete=is_complete,
            started_at=started_at,
            progress=progress,
            statuses=_counts(connection, run, pages.c.status, pages.c.outcome != "skipped"),
            depths=dict(sorted(_counts(connection, run, pages.c.depth).items())),
            slow_hosts=_slow_hosts(connection, run),
            failure_reasons=_counts(connection, run, pages.c.reason, pages.c.outcome == "failed"),
            failures=failures,
            referrer_titles={url: _title(connection, run, url) for url in referrers},
            skips=_counts(connection, run, pages.c.reason, pages.c.outcome == "skipped"),
            refusals=refusals,
            items=item_count,
            fields=fields,
            referrers={one.url: Links.to_referrers(links.referrers(one.url)) for one in failures}
            if links
            else {},
            findings=list(links.tables(is_complete)) if links else [],
        )


def _counts(
    connection: Connection, run: int, column: ColumnElement[Any], *conditions: ColumnElement[bool]
) -> dict[Any, int]:
    """Count the run's records by the value of a column, with the most common value first."""
    query = select(column, func.count()).where(pages.c.run == run, *conditions).group_by(column)
    return {key: count for key, count in connection.execute(query.order_by(func.count().desc(), column))}  # noqa: C416


def _progress(connection: Connection, run: int) -> tuple[float | None, list[ProgressPoint]]:
    """Return when the run's first request began, and a cumulative histogram of when its requests ended."""
    ended_at, in_run = pages.c.fetched_at + func.coalesce(pages.c.seconds, 0), pages.c.run == run
    bounds = select(func.min(pages.c.fetched_at), func.max(ended_at)).where(in_run)
    first, last = connection.execute(bounds).one()
    if first is None:
        return None, []
    width = max(last - first, 0.001) / _TIME_BUCKETS
    position = (ended_at - first) / width
    # A cast drops the fraction in SQLite, which may lack floor(), and rounds it in PostgreSQL.
    index = cast(position if connection.dialect.name == "sqlite" else func.floor(position), Integer)
    bucketed = select(index.label("bucket"), pages.c.outcome).where(in_run).subquery()
    ended: list[Counter[str]] = [Counter() for _ in range(_TIME_BUCKETS)]
    query = select(bucketed.c.bucket, bucketed.c.outcome, func.count()).group_by(*bucketed.c)
    for bucket, outcome, count in connection.execute(query):
        ended[min(bucket, _TIME_BUCKETS - 1)][outcome] += count
    points, so_far = [ProgressPoint(0, {})], Counter[str]()
    for number, counts in enumerate(ended, 1):
        so_far.update(counts)
        points.append(ProgressPoint(number * width, dict(so_far)))
    return first, points


def _slow_hosts(connection: Connection, run: int) -> list[HostTiming]:
    position = func.instr if connection.dialect.name == "sqlite" else func.strpos
    # The origin ends before the path, which every stored URL has. The search for its "/" starts at the
    # ninth character, to pass the slashes of "https://".
    origin = func.substr(pages.c.url, 1, position(func.substr(pages.c.url, 9), "/") + 7)
    columns = select(origin.label("origin"), pages.c.seconds)
    timed = columns.where(pages.c.run == run, pages.c.seconds.is_not(None)).subquery()
    mean = func.avg(timed.c.seconds)
    query = select(timed.c.origin, func.count(), mean, func.max(timed.c.seconds)).group_by(timed.c.origin)
    return [HostTiming(*row) for row in connection.execute(query.order_by(mean.desc()).limit(_MAX_HOSTS))]


def _title(connection: Connection, run: int, url: str) -> str | None:
    """The `title` field of a page's only item. Where a page has several items, none describes the page."""
    hashes = {url_hash(url, rules) for rules in Identity}
    page = select(pages.c.sequence, pages.c.id).where(pages.c.url_hash.in_(hashes), pages.c.run == run)
    if not (row := connection.execute(page.order_by(pages.c.sequence.desc()).limit(1)).first()):
        return None
    query = select(items.c.data).where(items.c.sequence == row.sequence, items.c.page == row.id)
    page_items = connection.scalars(query.where(items.c.run == run).limit(2)).all()
    title = json.loads(page_items[0], parse_int=float).get("title") if len(page_items) == 1 else None
    return title if isinstance(title, str) else None
