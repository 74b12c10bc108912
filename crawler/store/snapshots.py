"""Reads a whole run as it was at one moment, to export it or to compare it with another."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Connection,
    Executable,
    Row,
    Select,
    case,
    exists,
    func,
    null,
    select,
    union,
)

from crawler.model.capture import Capture, zstd
from crawler.model.file_links import ASSET_PARSER, FILE_PARSER
from crawler.model.item import COPY_KEY_START
from crawler.model.record import Record, StoreError
from crawler.reasons import Reason
from crawler.store.database import each_of, stream_rows
from crawler.store.item_files import ITEM_COLUMNS, count_ready, items_with_file_names
from crawler.store.page_nodes import Node, node_of
from crawler.store.queries import RECORDS, record_of, run_key, with_body
from crawler.store.store import Store
from crawler.store.tables import (
    IS_VISIBLE,
    ITEM_TYPE,
    attachments,
    captures,
    files,
    items,
    kept_items,
    kept_pages,
    pages,
    refusals,
    run_files,
    runs,
)
from crawler.store.text import storable

# The key of a copy changes with its content, so it cannot identify an item from run to run.
_ITEM_KEY = case((items.c.key.startswith(COPY_KEY_START), null()), else_=items.c.key)


class SourcedItem(NamedTuple):
    """An item, with where and when it was read. The first fields are a row of the table of kept items."""

    id: int
    page: int
    data: str
    type: str
    key: str | None
    url: str
    depth: int
    referrer: str | None
    fetched_at: float
    # The number of the run that read it, if that is an earlier one.
    kept_from: int | None
    # As in `Node`.
    missing_runs: int
    is_from_complete_run: bool
    # It came from the spider's on_error, and not from its page.
    is_from_failure: bool = False


KEPT_ITEM_FIELDS = SourcedItem._fields[:-1]


@dataclass(frozen=True)
class Snapshot:
    """A run as it was at one moment. Each method gives the same results whenever it is called.

    Its items are its own, followed by those that it has kept from an earlier run; see keeping.py.
    """

    _connection: Connection
    _run: int
    # Closes any stream that was left unfinished, before the connection returns to the pool.
    _streams: ExitStack

    def items(self, type: str | None = None) -> Iterator[str]:
        """Each item as JSON, or each of one type, in the order in which they were stored."""
        kept = (item.data for item in self._kept_items() if type in (None, item.type))
        return chain(self._own_items(type), kept)

    @property
    def row(self) -> Row[Any]:
        """Its row in the table of runs."""
        return self._connection.execute(select(runs).where(runs.c.run == self._run)).one()

    @property
    def is_complete(self) -> bool:
        """Whether no request was left queued or, in a reparse, was missing from the archive."""
        row = self.row
        is_not_archived = (pages.c.run == self._run) & (pages.c.reason == Reason.NOT_ARCHIVED.value)
        lacks_pages = row.setup and self._connection.scalar(select(exists().where(is_not_archived)))
        return row.state == "complete" and not lacks_pages

    def item_key(self) -> list[str]:
        """The names of the run's --item-key fields."""
        return list(json.loads(self.row.item_key or "[]"))

    def item_types(self) -> list[str]:
        return self._item_types_of(self._run)

    def previous_item_types(self) -> list[str]:
        """The types of item in the crawl's run before this one."""
        own = self.row
        earlier = select(runs.c.run).where(runs.c.crawl == own.crawl, runs.c.number < own.number, IS_VISIBLE)
        previous = self._connection.scalar(earlier.order_by(runs.c.number.desc()).limit(1))
        return [] if previous is None else self._item_types_of(previous)

    def _item_types_of(self, run: int) -> list[str]:
        own, kept = select(ITEM_TYPE).where(items.c.run == run), select(kept_items.c.type)
        return list(self._connection.scalars(union(own, kept.where(kept_items.c.run == run))))

    def listing_types(self) -> set[str]:
        """The types of item that come several to a page, as the products of a listing do."""
        typed = select(items.c.page, ITEM_TYPE).where(items.c.run == self._run).subquery()
        query = select(typed.c.type).group_by(typed.c.page, typed.c.type).having(func.count() > 1)
        return set(self._connection.scalars(query.distinct()))

    def pages(self) -> Iterator[str]:
        """Each request's record as JSON, in the order in which they were committed."""
        query = RECORDS.where(pages.c.run == self._run).order_by(pages.c.sequence, pages.c.id)
        encode = json.JSONEncoder(ensure_ascii=False).encode
        return (encode(record_of(row).exported()) for row in self._stream(query))

    def files(self) -> Iterator[tuple[str, bytes]]:
        """The name and the content of each saved file."""
        # The content is fetched file by file, so that only one is ever in memory.
        names = select(run_files.c.name).where(run_files.c.run == self._run).order_by(run_files.c.name)
        for (name,) in self._stream(names):
            yield name, self.file(name)

    def attachments(self, kind: str) -> Iterator[tuple[int, str]]:
        """The id of each request that has one of this kind, and its text, in the order of their commits."""
        query = select(attachments.c.page, attachments.c.data).where(
            attachments.c.run == self._run, attachments.c.kind == kind
        )
        rows = self._stream(query.order_by(attachments.c.sequence))
        return ((row.page, zstd.decompress(row.data).decode()) for row in rows)

    def has_file(self, name: str) -> bool:
        is_saved = (run_files.c.run == self._run) & (run_files.c.name == storable(name))
        return bool(self._connection.scalar(select(exists().where(is_saved))))

    def file(self, name: str) -> bytes:
        return bytes(self._connection.scalars(select(files.c.body).where(files.c.name == name)).one())

    def responses(self) -> Iterator[Capture]:
        """The archived responses, in the order in which they were committed."""
        return map(self.with_body, self.response_heads())

    def with_body(self, capture: Capture) -> Capture:
        return with_body(self._connection, capture)

    def response_heads(self) -> Iterator[Capture]:
        """The same without their bodies."""
        query = select(captures.c.data).where(captures.c.run == self._run, captures.c.status.is_not(None))
        for (data,) in self._stream(query.order_by(captures.c.sequence)):
            yield Capture.from_json(data)

    def stored_items(self) -> Iterator[tuple[int, str]]:
        """The id of each own item's request, and the item, which has the URLs of its files."""
        query = select(items.c.page, items.c.data).where(items.c.run == self._run).order_by(items.c.id)
        return ((row.page, row.data) for row in self._stream(query))

    def _own_items(self, type: str | None) -> Iterator[str]:
        query = select(*ITEM_COLUMNS).where(items.c.run == self._run).order_by(items.c.id)
        if type is not None:
            query = query.where(ITEM_TYPE.in_([type]))
        named = items_with_file_names(self._connection, self._run, self._stream(query))
        return (item for _, item in named)

    def sourced_items(self) -> Iterator[SourcedItem]:
        yield from self._with_sources(self._stream(self._sourced_query()))
        yield from self._kept_items()

    def own_items_after(self, id: int, limit: int, max_bytes: int, *, is_running: bool) -> list[SourcedItem]:
        """The next items. While the run goes on, they end before the first that still waits for a file."""
        rows: list[Row[Any]] = []
        size = 0
        with closing(
            stream_rows(self._connection, self._sourced_query().where(items.c.id > id).limit(limit))
        ) as found:
            for row in found:
                size += len(row.data) + len(row.url)
                if rows and size > max_bytes:
                    break
                rows.append(row)
        return list(
            self._with_sources(rows[: count_ready(self._connection, self._run, rows)] if is_running else rows)
        )

    def keyless_counts(self, page_ids: Sequence[int], up_to_item: int) -> Iterator[tuple[str, str, int]]:
        """For the URLs of these pages: a URL, a type, and how many such items without a key it has given."""
        id = each_of(self._connection, page_ids, BigInteger)
        own_hash = (
            select(pages.c.url_hash).where(pages.c.run == self._run, pages.c.id == id).scalar_subquery()
        )
        hashes = set(self._connection.scalars(select(own_hash, id)))
        # Adding 0 stops PostgreSQL from using an index on `run`, through which it would read the whole run.
        same_urls = (
            select(pages.c.id, pages.c.sequence, pages.c.url)
            .where(pages.c.url_hash.in_(hashes), pages.c.run + 0 == self._run)
            .subquery()
        )
        is_counted = (
            (items.c.sequence == same_urls.c.sequence)
            & (items.c.page == same_urls.c.id)
            & (items.c.run + 0 == self._run)
            & (items.c.id + 0 <= up_to_item)
            & _ITEM_KEY.is_(None)
        )
        typed = select(same_urls.c.url, ITEM_TYPE).where(is_counted).subquery()
        query = select(typed.c.url, typed.c.type, func.count()).group_by(typed.c.url, typed.c.type)
        return ((url, type, count) for url, type, count in self._connection.execute(query))

    def _sourced_query(self) -> Select[Any]:
        # A look-up for each column, because PostgreSQL may plan a join badly with stale statistics.
        of_page = (pages.c.run == self._run) & (pages.c.id == items.c.page)
        names = ("url", "depth", "referrer", "fetched_at", "outcome")
        source = (select(pages.c[name]).where(of_page).scalar_subquery().label(name) for name in names)
        query = select(*ITEM_COLUMNS, ITEM_TYPE, _ITEM_KEY.label("key"), *source).where(
            items.c.run == self._run
        )
        return query.order_by(items.c.id)

    def _with_sources(self, rows: Iterable[Row[Any]]) -> Iterator[SourcedItem]:
        is_complete = self.is_complete
        for row, data in items_with_file_names(self._connection, self._run, rows):
            yield SourcedItem(
                *(row.id, row.page, data, row.type, row.key),
                *(row.url, row.depth, row.referrer, row.fetched_at),
                kept_from=None,
                missing_runs=0,
                is_from_complete_run=is_complete,
                is_from_failure=row.outcome == "failed",
            )

    def _kept_items(self) -> Iterator[SourcedItem]:
        query = select(*(kept_items.c[name] for name in KEPT_ITEM_FIELDS))
        rows = self._stream(query.where(kept_items.c.run == self._run).order_by(kept_items.c.id))
        return (SourcedItem(**row._asdict()) for row in rows)

    def own_nodes(self, *, with_assets: bool = False) -> Iterator[Node]:
        """A node for each request, except those for the files of items, which have no links."""
        left_out = (FILE_PARSER,) if with_assets else (FILE_PARSER, ASSET_PARSER)
        return (node_of(record) for record in self.records() if record.parser not in left_out)

    def nodes(self) -> Iterator[Node]:
        """Its own nodes, and then the kept ones. A kept node takes the place of an own one with its id."""
        return chain(self.own_nodes(), self.kept_nodes())

    def kept_nodes(self) -> Iterator[Node]:
        query = select(*(kept_pages.c[name] for name in Node._fields)).where(kept_pages.c.run == self._run)
        yield from map(Node._make, self._stream(query.order_by(kept_pages.c.id)))

    def records(self) -> Iterator[Record]:
        """Each request's record, in no particular order."""
        return map(record_of, self._stream(RECORDS.where(pages.c.run == self._run)))

    def refused_urls(self) -> Iterator[str]:
        return (url for (url,) in self._stream(select(refusals.c.url).where(refusals.c.run == self._run)))

    def _stream(self, query: Executable) -> Iterator[Row[Any]]:
        return self._streams.enter_context(closing(stream_rows(self._connection, query)))


@contextmanager
def snapshot(store: Store, run_id: str) -> Iterator[Snapshot]:
    """Raises StoreError for an unknown run, so that an empty export never replaces a good one by mistake."""
    with store.database.reading() as connection, ExitStack() as streams:
        run = connection.scalar(select(run_key(run_id)))
        if run is None:
            raise StoreError(
                f"the result store {store.display_url} does not hold this run; "
                "it was deleted, or the crawl was seeded with another --store"
            )
        yield Snapshot(connection, run, streams)
