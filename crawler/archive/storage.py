"""Looks up archived responses in the result store, and copies a run's archive to its reparse."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Column, bindparam, literal, select

from crawler.model.capture import Capture
from crawler.model.record import StoreError
from crawler.store.queries import run_key, with_body
from crawler.store.store import ROW_OVERHEAD_BYTES, ROWS_PER_TRANSACTION, Store
from crawler.store.tables import IS_VISIBLE, captures, run_bodies, runs
from crawler.store.text import storable

# Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
_RUN = captures.c.run + 0
_BY_KEY = select(captures.c.data).where(captures.c.key == bindparam("key"))
_BY_KEY_IN_RUN = _BY_KEY.where(
    select(runs.c.run).where(runs.c.id == bindparam("run")).scalar_subquery() == _RUN
)
_PAGES_BY_KEY_IN_CRAWL = (
    _BY_KEY.where(_RUN.in_(select(runs.c.run).where(runs.c.crawl == bindparam("crawl"), IS_VISIBLE)))
    .where(captures.c.body.is_not(None), captures.c.status.in_(bindparam("statuses", expanding=True)))
    .order_by(_RUN.desc())
    .limit(20)
)
_WHOLE_PAGE_STATUSES = (200, 203)


@dataclass(frozen=True)
class RunSetup:
    """How an archived run was started, without anything that could be a secret."""

    flags: dict[str, Any]
    # The spider's name and its file. Both are empty for the built-in spider.
    spider: str = ""
    spider_path: str | None = None
    # Whether all seeds came from the spider's start, with no arguments. None if that is not known.
    own_start: bool | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def save_setup(store: Store, run_id: str, setup: RunSetup) -> None:
    store.database.execute(runs.update().where(runs.c.id == run_id).values(setup=setup.to_json()))


def setup_of(store: Store, run_id: str) -> RunSetup | None:
    """Return None for a run that has no archive."""
    with store.database.reading() as connection:
        text = connection.scalar(select(runs.c.setup).where(runs.c.id == run_id))
    return RunSetup(**json.loads(text)) if text else None


def seeds_of(store: Store, run_id: str) -> Iterator[Capture]:
    query = select(captures.c.data).where(captures.c.run == run_key(run_id), captures.c.is_seed)
    for (data,) in store.database.stream(query.order_by(captures.c.sequence)):
        yield Capture.from_json(data)


def find_capture(store: Store, run_id: str, request: Capture) -> Capture | None:
    """Find a run's response to a request. If it sent several equal requests, take the most similar."""

    def similarity(capture: Capture) -> tuple[object, ...]:
        return (
            capture.id == request.id,
            capture.problem is None,
            capture.redirects == request.redirects,
            capture.depth == request.depth,
            capture.digest is not None,
            capture.fetched_at,
        )

    with store.database.reading() as connection:
        found = connection.scalars(_BY_KEY_IN_RUN, {"key": request.key, "run": run_id})
        best = max(map(Capture.from_json, found), key=similarity, default=None)
        return best and with_body(connection, best)


def newest_page(
    store: Store, crawl: str, request: Capture, statuses: tuple[int, ...], *, same_id: bool
) -> Capture | None:
    """Find the newest whole page that any run of a crawl got for a request.

    `statuses` are accepted as well as 200 and 203. With `same_id`, the request's id must match too.
    """
    values = {"key": request.key, "crawl": storable(crawl), "statuses": [*_WHOLE_PAGE_STATUSES, *statuses]}
    with store.database.reading() as connection:
        found = [
            capture
            for capture in map(Capture.from_json, connection.scalars(_PAGES_BY_KEY_IN_CRAWL, values))
            if capture.id == request.id or not same_id
        ]
        # The last run's page may not be the newest, because a reparse is a new run with old responses.
        newest = max(found, key=lambda capture: capture.fetched_at, default=None)
        return newest and with_body(connection, newest)


def copy_archive(store: Store, source_id: str, target_id: str) -> None:
    """Copy a run's archive to another run, which keeps it if the first is deleted. Bodies are shared."""
    with store.database.reading() as connection:
        source, target = (
            connection.scalar(select(runs.c.run).where(runs.c.id == id)) for id in (source_id, target_id)
        )
    for key in (run_bodies.c.name, captures.c.page):
        start = _copy_rows(store, source, target, key, None)
        while start is not None:
            start = _copy_rows(store, source, target, key, start)


def _copy_rows(store: Store, source: object, target: object, key: Column[Any], start: object) -> object:
    """Copy one batch of rows. Return the key at which the next starts, or None after the last batch."""
    table = key.table
    remaining = [table.c.run == source, *([] if start is None else [key >= start])]
    with store.database.writing(ROW_OVERHEAD_BYTES * ROWS_PER_TRANSACTION) as connection:
        # While these rows are locked, neither run can begin to be deleted.
        not_deleted = runs.c.run.in_([source, target]) & runs.c.state.not_in(["deleting", "deleted"])
        if len(connection.scalars(select(runs.c.run).where(not_deleted).with_for_update()).all()) < 2:
            raise StoreError("the run was deleted while it was being reparsed")
        end = connection.scalar(
            select(key).where(*remaining).order_by(key).offset(ROWS_PER_TRANSACTION).limit(1)
        )
        columns = [literal(target, column.type) if column.name == "run" else column for column in table.c]
        rows = select(*columns).where(*remaining, *([] if end is None else [key < end]))
        connection.execute(table.insert().from_select(table.c.keys(), rows))
    return end
