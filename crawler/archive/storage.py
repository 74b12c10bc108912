"""Reads the archive, and hands it on from a run to its reparse."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Column, bindparam, literal, select

from crawler.model.capture import Capture
from crawler.model.record import StoreError
from crawler.store.queries import run_key, stream, with_body
from crawler.store.store import ROWS_AT_ONCE, Store
from crawler.store.tables import LIVE, captures, run_bodies, runs
from crawler.store.text import storable

# Adding 0 keeps PostgreSQL from reading a whole run that it takes to be tiny.
_RUN = captures.c.run + 0
_BY_KEY = select(captures.c.data).where(captures.c.key == bindparam("key"))
_OF_RUN = _BY_KEY.where(select(runs.c.run).where(runs.c.id == bindparam("run")).scalar_subquery() == _RUN)
_REUSABLE = (
    _BY_KEY.where(_RUN.in_(select(runs.c.run).where(runs.c.crawl == bindparam("crawl"), LIVE)))
    .where(captures.c.body.is_not(None), captures.c.status.in_(bindparam("statuses", expanding=True)))
    .order_by(_RUN.desc())
    .limit(20)
)
_WHOLE_ANSWERS = (200, 203)


@dataclass(frozen=True)
class Setup:
    """How an archived run was started, less all that could be a secret."""

    flags: dict[str, Any]
    # The spider's name and where it was; neither for the built-in spider.
    spider: str = ""
    spider_path: str | None = None
    # Whether all seeds came from the spider's start, with no arguments. None if that is not known.
    own_start: bool | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def save_setup(store: Store, run_id: str, setup: Setup) -> None:
    with store.database.writing() as connection:
        connection.execute(runs.update().where(runs.c.id == run_id).values(setup=setup.to_json()))


def setup_of(store: Store, run_id: str) -> Setup | None:
    """None for a run that has no archive."""
    with store.database.reading() as connection:
        text = connection.scalar(select(runs.c.setup).where(runs.c.id == run_id))
    return Setup(**json.loads(text)) if text else None


def seeds_of(store: Store, run_id: str) -> Iterator[Capture]:
    query = select(captures.c.data).where(captures.c.run == run_key(run_id), captures.c.is_seed)
    with store.database.reading() as connection:
        for (data,) in stream(connection, query.order_by(captures.c.sequence)):
            yield Capture.from_json(data)


def answer_to(store: Store, run_id: str, asked: Capture) -> Capture | None:
    """What a run got for this request or, of several that were equal on the wire, for the most alike."""

    def likeness(one: Capture) -> tuple[object, ...]:
        return (
            one.id == asked.id,
            one.problem is None,
            one.redirects == asked.redirects,
            one.depth == asked.depth,
            one.digest is not None,
            one.fetched_at,
        )

    with store.database.reading() as connection:
        found = connection.scalars(_OF_RUN, {"key": asked.key, "run": run_id})
        best = max(map(Capture.from_json, found), key=likeness, default=None)
        return best and with_body(connection, best)


def newest_page(
    store: Store, crawl: str, asked: Capture, statuses: tuple[int, ...], *, same_id: bool
) -> Capture | None:
    """The last whole page that any run of a crawl got for a request; `statuses` count beside 200."""
    values = {"key": asked.key, "crawl": storable(crawl), "statuses": [*_WHOLE_ANSWERS, *statuses]}
    with store.database.reading() as connection:
        found = [
            one
            for one in map(Capture.from_json, connection.scalars(_REUSABLE, values))
            if one.id == asked.id or not same_id
        ]
        # Not simply the last run's: a reparse of an old run is a new run with old responses.
        newest = max(found, key=lambda one: one.fetched_at, default=None)
        return newest and with_body(connection, newest)


def share(store: Store, source_id: str, target_id: str) -> None:
    """Give a run all of another's archive, so that it outlives that run. Bodies are not copied."""
    with store.database.reading() as connection:
        source, target = (
            connection.scalar(select(runs.c.run).where(runs.c.id == id)) for id in (source_id, target_id)
        )
    for key in (run_bodies.c.name, captures.c.page):
        start = _copy_rows(store, source, target, key, None)
        while start is not None:
            start = _copy_rows(store, source, target, key, start)


def _copy_rows(store: Store, source: object, target: object, key: Column[Any], start: object) -> object:
    """Copy one batch, and say where the next starts."""
    table = key.table
    wanted = [table.c.run == source, *([] if start is None else [key >= start])]
    with store.database.writing(200 * ROWS_AT_ONCE) as connection:
        # While these rows are locked, neither run can begin to be deleted.
        kept = runs.c.run.in_([source, target]) & runs.c.state.not_in(["deleting", "deleted"])
        if len(connection.scalars(select(runs.c.run).where(kept).with_for_update()).all()) < 2:
            raise StoreError("the run was deleted while it was being reparsed")
        end = connection.scalar(select(key).where(*wanted).order_by(key).offset(ROWS_AT_ONCE).limit(1))
        columns = [literal(target, c.type) if c.name == "run" else c for c in table.c]
        rows = select(*columns).where(*wanted, *([] if end is None else [key < end]))
        connection.execute(table.insert().from_select(table.c.keys(), rows))
    return end
