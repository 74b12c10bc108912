"""Looks up archived responses in the result store, and copies a run's archive to its reparse."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Column, bindparam, literal, select

from crawler.features.archive.recording import capture_key, request_for_key
from crawler.frontier.identity import Identity, IdentityRules
from crawler.model.capture import Capture
from crawler.model.queued_request import QueuedRequest
from crawler.model.record import StoreError
from crawler.model.request import Request
from crawler.store.queries import run_key, with_body
from crawler.store.run_setup import RunSetup
from crawler.store.store import ROW_OVERHEAD_BYTES, ROWS_PER_TRANSACTION, Store
from crawler.store.tables import IS_VISIBLE, captures, run_bodies, runs
from crawler.store.text import storable

# Adding 0 stops PostgreSQL from using the index on `run`, through which it would read the whole run.
_RUN = captures.c.run + 0
_BY_KEY = select(captures.c.data).where(captures.c.key.in_(bindparam("keys", expanding=True)))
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


def seeds_of(store: Store, run_id: str) -> Iterator[Capture]:
    query = select(captures.c.data).where(captures.c.run == run_key(run_id), captures.c.is_seed)
    for (data,) in store.database.stream(query.order_by(captures.c.sequence)):
        yield Capture.from_json(data)


def _keys(queued: QueuedRequest, rules: IdentityRules) -> list[int]:
    """A capture is stored under the latest identity's key, unless an earlier release stored it."""
    return list(
        {
            capture_key(request_for_key(queued), queued.is_rendered, identity)
            for identity in (*Identity, rules)
        }
    )


def find_capture(
    store: Store,
    run_id: str,
    queued: QueuedRequest,
    id: int,
    identity: IdentityRules,
    *,
    may_be_rendered: bool = False,
) -> Capture | None:
    """Find a run's response to a request. Among several, take the one with this id, or the most similar.

    With `may_be_rendered`, a plain request also finds what `--render auto` has rendered for it.
    """

    def similarity(capture: Capture) -> tuple[object, ...]:
        return (
            capture.id == id,
            capture.problem is None,
            capture.redirects == len(queued.chain),
            capture.depth == queued.depth,
            capture.digest is not None,
            capture.fetched_at,
        )

    keys = _keys(queued, identity)
    if may_be_rendered and queued.request.render is None:
        keys += _keys(replace(queued, queue="render"), identity)
    with store.database.reading() as connection:
        found = connection.scalars(_BY_KEY_IN_RUN, {"keys": keys, "run": run_id})
        key = identity.key(queued.url)
        same = (capture for capture in map(Capture.from_json, found) if identity.key(capture.url) == key)
        best = max(same, key=similarity, default=None)
        return best and with_body(connection, best)


def newest_page(
    store: Store, crawl: str, queued: QueuedRequest, statuses: tuple[int, ...], identity: IdentityRules
) -> Capture | None:
    """Find the newest whole page that any run of a crawl got for a request.

    `statuses` are accepted as well as 200 and 203.
    """
    request, key = queued.request, identity.key(queued.url)
    # A request with its own headers or key may get a different page from the same URL.
    needs_same_id = bool(request.headers) or request.key is not None
    values = {
        "keys": _keys(queued, identity),
        "crawl": storable(crawl),
        "statuses": [*_WHOLE_PAGE_STATUSES, *statuses],
    }
    with store.database.reading() as connection:
        found = [
            capture
            for capture in map(Capture.from_json, connection.scalars(_PAGES_BY_KEY_IN_CRAWL, values))
            if identity.key(capture.url) == key
            and (not needs_same_id or capture.id in (queued.id, request.at(capture.url).fingerprint()))
        ]
        # The request's own page comes first, since another's may be in another language or format.
        # The last run's page may not be the newest, because a reparse is a new run with old responses.
        newest = max(found, key=lambda capture: (capture.id == queued.id, capture.fetched_at), default=None)
        return newest and with_body(connection, newest)


def update_keys(store: Store, crawl: str) -> None:
    """Give the pages of a crawl's last archived run the latest keys, so that any spelling finds them."""
    archived = select(runs.c.run, runs.c.setup).where(IS_VISIBLE, runs.c.setup.is_not(None))
    last = store.database.rows(
        archived.where(runs.c.crawl == storable(crawl)).order_by(runs.c.run.desc()).limit(1)
    )
    if not last or RunSetup.from_json(last[0].setup).identity != Identity.V1:
        return
    of_run = captures.c.run == last[0].run
    query = select(captures.c.page, captures.c.key, captures.c.data).where(of_run).order_by(captures.c.page)
    update = captures.update().where(of_run, captures.c.page == bindparam("id")).values(key=bindparam("new"))
    batch = store.database.rows(query.limit(ROWS_PER_TRANSACTION))
    while batch:
        if changed := [
            {"id": row.page, "new": key}
            for row in batch
            if (key := _latest_key(row.data, row.key)) != row.key
        ]:
            with store.database.writing(ROW_OVERHEAD_BYTES * len(changed)) as connection:
                connection.execute(update, changed)
        batch = store.database.rows(query.where(captures.c.page > batch[-1].page).limit(ROWS_PER_TRANSACTION))


def _latest_key(data: str, stored_key: int) -> int:
    capture = Capture.from_json(data)
    request = Request.from_fields(url=capture.url, method=capture.method)
    # A request's body is part of its key and is not stored, so such a request keeps its key.
    had_no_body = stored_key == capture_key(request, capture.rendered, Identity.V1)
    return capture_key(request, capture.rendered) if had_no_body else stored_key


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
