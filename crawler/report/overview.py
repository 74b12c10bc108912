"""A run in figures, for its report. The database does the counting, so memory does not grow with the run."""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, cast, func, select

from crawler.store import queries
from crawler.store.store import Store
from crawler.store.tables import LIVE, items, pages, runs, url_hash

MOST_HOSTS = 20
MOST_FAILURES = 1000
_STEPS = 120


@dataclass(frozen=True)
class Step:
    """How many requests had ended in each way, this many seconds after the first began."""

    seconds: float
    outcomes: dict[str, int]


@dataclass(frozen=True)
class HostTiming:
    origin: str
    responses: int
    mean_seconds: float
    longest_seconds: float


@dataclass(frozen=True)
class Failure:
    url: str
    reason: str
    detail: str | None
    referrer: str | None
    referrer_title: str | None


@dataclass(frozen=True)
class Overview:
    complete: bool
    # Seconds since the epoch; None until a request has ended.
    started_at: float | None
    progress: list[Step]
    # None stands for no response.
    statuses: dict[int | None, int]
    depths: dict[int, int]
    slow_hosts: list[HostTiming]
    failure_reasons: dict[str, int]
    failures: list[Failure]
    skips: dict[str, int]
    refusals: dict[str, int]
    items: int
    # For each field: how many items have it, and in how many it is not empty.
    fields: dict[str, tuple[int, int]]

    @property
    def outcomes(self) -> dict[str, int]:
        return self.progress[-1].outcomes if self.progress else {}


def overview(store: Store, run_id: str) -> Overview:
    failures = list(islice(queries.failures(store, run_id), MOST_FAILURES))
    refusals = queries.refusal_counts(store, run_id)
    item_count, fields = queries.field_fill(store, run_id, None)
    with store.database.reading() as connection:
        found = connection.execute(select(runs).where(runs.c.id == run_id, LIVE)).first()
        run = found.run if found else 0
        started_at, progress = _progress(connection, run)
        titles = {url: _title(connection, run, url) for url in {r.referrer for r in failures} if url}
        return Overview(
            complete=bool(found and found.state == "complete"),
            started_at=started_at,
            progress=progress,
            statuses=_counts(connection, run, pages.c.status, pages.c.outcome != "skipped"),
            depths=dict(sorted(_counts(connection, run, pages.c.depth).items())),
            slow_hosts=_slow_hosts(connection, run),
            failure_reasons=_counts(connection, run, pages.c.reason, pages.c.outcome == "failed"),
            failures=[
                Failure(r.url, r.reason or "", r.detail, r.referrer, titles.get(r.referrer or ""))
                for r in failures
            ],
            skips=_counts(connection, run, pages.c.reason, pages.c.outcome == "skipped"),
            refusals=refusals,
            items=item_count,
            fields=fields,
        )


def _counts(
    connection: Connection, run: int, column: ColumnElement[Any], *conditions: ColumnElement[bool]
) -> dict[Any, int]:
    """The commonest first."""
    query = select(column, func.count()).where(pages.c.run == run, *conditions).group_by(column)
    return {key: count for key, count in connection.execute(query.order_by(func.count().desc(), column))}  # noqa: C416


def _progress(connection: Connection, run: int) -> tuple[float | None, list[Step]]:
    moment, of_run = pages.c.fetched_at + func.coalesce(pages.c.seconds, 0), pages.c.run == run
    bounds = select(func.min(pages.c.fetched_at), func.max(moment)).where(of_run)
    first, last = connection.execute(bounds).one()
    if first is None:
        return None, []
    width = max(last - first, 0.001) / _STEPS
    place = (moment - first) / width
    # A cast drops the fraction in SQLite, which may lack floor(), and rounds it in PostgreSQL.
    index = cast(place if connection.dialect.name == "sqlite" else func.floor(place), Integer)
    placed = select(index.label("step"), pages.c.outcome).where(of_run).subquery()
    ended: list[Counter[str]] = [Counter() for _ in range(_STEPS)]
    query = select(placed.c.step, placed.c.outcome, func.count()).group_by(*placed.c)
    for step, outcome, count in connection.execute(query):
        ended[min(step, _STEPS - 1)][outcome] += count
    steps, so_far = [Step(0, {})], Counter[str]()
    for number, counts in enumerate(ended, 1):
        so_far.update(counts)
        steps.append(Step(number * width, dict(so_far)))
    return first, steps


def _slow_hosts(connection: Connection, run: int) -> list[HostTiming]:
    position = func.instr if connection.dialect.name == "sqlite" else func.strpos
    # A stored URL always has a path, whose "/" is the first one after "https://".
    origin = func.substr(pages.c.url, 1, position(func.substr(pages.c.url, 9), "/") + 7)
    timed = select(origin.label("origin"), pages.c.seconds)
    each = timed.where(pages.c.run == run, pages.c.seconds.is_not(None)).subquery()
    mean = func.avg(each.c.seconds)
    query = select(each.c.origin, func.count(), mean, func.max(each.c.seconds)).group_by(each.c.origin)
    return [HostTiming(*row) for row in connection.execute(query.order_by(mean.desc()).limit(MOST_HOSTS))]


def _title(connection: Connection, run: int, url: str) -> str | None:
    """The `title` of a page's item, if it gave just one: among several, it would be a product's or so."""
    page = select(pages.c.sequence, pages.c.id).where(pages.c.url_hash == url_hash(url), pages.c.run == run)
    if not (found := connection.execute(page.order_by(pages.c.sequence.desc()).limit(1)).first()):
        return None
    query = select(items.c.data).where(items.c.sequence == found.sequence, items.c.page == found.id)
    given = connection.scalars(query.where(items.c.run == run).limit(2)).all()
    title = json.loads(given[0], parse_int=float).get("title") if len(given) == 1 else None
    return title if isinstance(title, str) else None
