"""Single questions about a stored run. Results that can be large are streamed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, bindparam, func, select

from crawler.frontier.identity import LATEST_IDENTITY, IdentityRules
from crawler.model.capture import Capture
from crawler.model.record import RECORD_FIELDS, Record
from crawler.model.urls import ascii_host, host_of, origin_of
from crawler.reasons import Reason
from crawler.spiders.required import fields_of
from crawler.store.database import stream_rows
from crawler.store.item_files import ITEM_COLUMNS, count_ready, items_with_file_names
from crawler.store.store import Store
from crawler.store.tables import (
    IS_FAILED,
    IS_VISIBLE,
    bodies,
    items,
    pages,
    refusals,
    runs,
    url_hash,
    url_key,
)
from crawler.store.text import storable

RECORDS = select(*(pages.c[name] for name in RECORD_FIELDS))
_BODY = select(bodies.c.body).where(bodies.c.name == bindparam("name"))


class StoredItem(NamedTuple):
    id: int
    text: str
    # The id of its request, and the sequence number of the commit that brought it.
    page: int
    sequence: int


def items_after(
    store: Store, run_id: str, after: int, limit: int, *, is_running: bool = False
) -> list[StoredItem]:
    """The next items, by keyset pagination: `after` is 0, and then the last id returned.

    While the run is going on, they end before the first item that still waits for a file.
    """
    with store.database.reading() as connection:
        run = connection.scalar(select(run_key(run_id))) or 0
        query = select(*ITEM_COLUMNS, items.c.sequence).where(items.c.run == run, items.c.id > after)
        rows = list(stream_rows(connection, query.order_by(items.c.id).limit(limit)))
        ready = rows[: count_ready(connection, run, rows)] if is_running else rows
        named = items_with_file_names(connection, run, ready)
        return [StoredItem(row.id, item, row.page, row.sequence) for row, item in named]


def failures(
    store: Store, run_id: str, reason: str | None = None, host: str | None = None
) -> Iterator[Record]:
    """Failed requests, the oldest first. A `host` without a port matches every port.

    The reason "trap" gives the requests that were skipped for it, since they can be retried too.
    """
    query = RECORDS.where(pages.c.run == run_key(run_id)).order_by(pages.c.sequence)
    if reason != Reason.TRAP:
        query = query.where(IS_FAILED)
    if reason is not None:
        query = query.where(pages.c.reason == storable(reason))
    return (record_of(row) for row in store.database.stream(query) if is_on_host(row.url, host))


def is_on_host(url: str, host: str | None) -> bool:
    return host is None or _normalised_host(host) in (host_of(url), origin_of(url).partition("://")[2])


def first_with_reason(store: Store, run_id: str, reason: str, limit: int) -> list[Record]:
    query = RECORDS.where(pages.c.run == run_key(run_id), pages.c.reason == reason)
    return [record_of(row) for row in store.database.rows(query.order_by(pages.c.sequence).limit(limit))]


def first_failures(store: Store, run_id: str, limit: int) -> list[Record]:
    query = RECORDS.where(pages.c.run == run_key(run_id), IS_FAILED).order_by(pages.c.sequence)
    return [record_of(row) for row in store.database.rows(query.limit(limit))]


def sampled_details(store: Store, run_id: str, limit: int) -> list[str | None]:
    """The `detail` of some of the run's HTML pages."""
    is_page = (pages.c.outcome == "done") & (pages.c.media_type == "text/html") & pages.c.location.is_(None)
    query = select(pages.c.detail).where(pages.c.run == run_key(run_id), is_page).limit(limit)
    return [row.detail for row in store.database.rows(query)]


def item_count(store: Store, run_id: str) -> int:
    with store.database.reading() as connection:
        return connection.execute(select(func.count()).where(items.c.run == run_key(run_id))).scalar_one()


def count_items_after(store: Store, run_id: str, after: int) -> int:
    query = select(func.count()).where(items.c.run == run_key(run_id), items.c.id > after)
    return int(store.database.rows(query)[0][0])


def keyless_item_count(store: Store, run_id: str) -> int:
    query = select(func.count()).where(items.c.run == run_key(run_id), items.c.key.is_(None))
    with store.database.reading() as connection:
        return connection.execute(query).scalar_one()


def records_of(store: Store, run_id: str, url: str, rules: IdentityRules = LATEST_IDENTITY) -> list[Record]:
    """The records of every request for this page, the oldest first."""
    query = RECORDS.where(pages.c.run == run_key(run_id), pages.c.url_hash == url_hash(url, rules))
    rows = store.database.rows(query.order_by(pages.c.sequence))
    return [record_of(row) for row in rows if url_key(row.url, rules) == url_key(url, rules)]


def record_by_id(store: Store, run_id: str, id: int) -> Record | None:
    rows = store.database.rows(RECORDS.where(pages.c.run == run_key(run_id), pages.c.id == id))
    return record_of(rows[0]) if rows else None


def refusal_of(
    store: Store, run_id: str, url: str, rules: IdentityRules = LATEST_IDENTITY
) -> tuple[str, str | None] | None:
    """Why a link to this URL was first refused, and the page that it was on."""
    query = select(refusals).where(
        refusals.c.run == run_key(run_id), refusals.c.url_hash == url_hash(url, rules)
    )
    with store.database.reading() as connection:
        row = connection.execute(query).first()
    return (row.reason, row.referrer) if row and url_key(row.url, rules) == url_key(url, rules) else None


def refusal_counts(store: Store, run_id: str) -> dict[str, int]:
    """How many URLs were refused and never got a record, for each reason, the most common first."""
    query = (
        select(refusals.c.reason, func.count().label("urls"))
        .where(refusals.c.run == run_key(run_id), _has_no_record())
        .group_by(refusals.c.reason)
        .order_by(func.count().desc(), refusals.c.reason)
    )
    return {row.reason: row.urls for row in store.database.rows(query)}


def refused_urls(store: Store, run_id: str, reason: str, limit: int) -> list[str]:
    """Some of the URLs that `refusal_counts` counts for this reason."""
    query = select(refusals.c.url).where(refusals.c.run == run_key(run_id), refusals.c.reason == str(reason))
    return sorted(row.url for row in store.database.rows(query.where(_has_no_record()).limit(limit)))


def _has_no_record() -> ColumnElement[bool]:
    # PostgreSQL would turn NOT EXISTS into a join, which it may plan badly with stale statistics.
    same_url = (pages.c.run == refusals.c.run) & (pages.c.url_hash == refusals.c.url_hash)
    return select(func.count()).select_from(pages).where(same_url).scalar_subquery() == 0


def field_coverage(store: Store, run_id: str, limit: int | None) -> tuple[int, dict[str, tuple[int, int]]]:
    """Return the number of items read and, for each field, how many have it and how many have it filled.

    With a `limit`, the newest items are read, because a crawl tends to start with index pages and end
    with the pages that it is after. Zero and false count as filled.
    """
    query = select(items.c.data).where(items.c.run == run_key(run_id))
    query = query.order_by(items.c.id if limit is None else items.c.id.desc()).limit(limit)
    count = 0
    present: Counter[str] = Counter()
    filled: Counter[str] = Counter()
    for (data,) in store.database.stream(query):
        fields = fields_of(data)
        count += 1
        present.update(fields.keys())
        filled.update(name for name, is_filled in fields.items() if is_filled)
    return count, {name: (having, filled[name]) for name, having in present.items()}


def with_body(connection: Connection, capture: Capture) -> Capture:
    packed, packed_rendering = (
        connection.execute(_BODY, {"name": digest}).scalar_one() if digest else b""
        for digest in (capture.digest, capture.rendering_digest)
    )
    return replace(capture, packed=packed, packed_rendering=packed_rendering)


def _normalised_host(host: str) -> str:
    """Spell a host that a user typed as stored URLs do: in lower case, and in Punycode."""
    name, colon, port = host.rpartition(":")
    if not (colon and port.isdecimal()):
        name, colon, port = host, "", ""
    return (ascii_host(name) or host.removesuffix(colon + port)) + colon + port


def run_key(run_id: str) -> ScalarSelect[Any]:
    """A subquery for the number by which tables refer to a run. It is NULL for a draft or a deleted run."""
    return select(runs.c.run).where(runs.c.id == run_id, IS_VISIBLE).scalar_subquery()


def record_of(row: Row[Any]) -> Record:
    values: list[Any] = list(row[: len(RECORD_FIELDS)])
    if row.request is not None:
        values[RECORD_FIELDS.index("request")] = row.request.decode("utf-8", "surrogatepass")
    return Record(*values)
