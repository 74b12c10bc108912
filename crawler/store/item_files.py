"""Reading items with the names of their files. See model/file_links.py."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, select

from crawler.frontier.identity import Identity
from crawler.model.file_links import file_urls, last_records, with_file_names
from crawler.model.item import FileLink, Item
from crawler.model.record import Record
from crawler.reasons import Reason
from crawler.store.database import each_of
from crawler.store.tables import items, pages, refusals, url_hash

# What a query must select for the functions below.
ITEM_COLUMNS = (items.c.id, items.c.page, items.c.data, items.c.file_links)

_BATCH_ITEMS = 100
# A link to a page at a file's URL may be refused for other reasons, which do not apply to the file.
_FILE_REFUSALS = (Reason.EXCLUDED, Reason.URL_TOO_LONG, Reason.REPEATING_PATH, Reason.QUEUE_FULL)


def items_with_file_names(
    connection: Connection, run: int, rows: Iterable[Row[Any]]
) -> Iterator[tuple[Row[Any], str]]:
    """Each row with its item as it is exported."""
    remaining = iter(rows)
    for first in remaining:
        if not first.file_links:
            yield first, first.data
            continue
        batch = [first, *islice(remaining, _BATCH_ITEMS - 1)]
        records = _records_for(connection, run, batch)
        yield from ((row, with_file_names(_item(row), records)) for row in batch)


def count_ready(connection: Connection, run: int, rows: Sequence[Row[Any]]) -> int:
    """How many rows come before the first that has a file still to be downloaded."""
    records = _records_for(connection, run, rows)
    for count, row in enumerate(rows):
        for id, url in file_urls([_item(row)]).items():
            next_url = records[id].location if id in records else url
            if next_url and not _was_refused(connection, run, next_url):
                return count
    return len(rows)


def _item(row: Row[Any]) -> Item:
    return Item.of(row.data, file_links=tuple(map(FileLink._make, json.loads(row.file_links or "[]"))))


def _records_for(connection: Connection, run: int, rows: Iterable[Row[Any]]) -> dict[int, Record]:
    ids = {link.request_id for row in rows for link in _item(row).file_links}
    return last_records(ids, partial(_find_records, connection, run))


def _find_records(connection: Connection, run: int, ids: list[int]) -> list[Record]:
    """The records have only the fields that say what became of a file."""
    id = each_of(connection, ids, BigInteger)
    columns = (pages.c.url, pages.c.outcome, pages.c.location, pages.c.file)
    values = (select(one).where(pages.c.run == run, pages.c.id == id).scalar_subquery() for one in columns)
    return [
        Record(id, url, outcome, location=location, file=file)
        for id, url, outcome, location, file in connection.execute(select(id, *values))
        if url
    ]


def _was_refused(connection: Connection, run: int, url: str) -> bool:
    hashes = {url_hash(url, rules) for rules in Identity}
    reasons = select(refusals.c.reason).where(refusals.c.run == run, refusals.c.url_hash.in_(hashes))
    return any(reason in _FILE_REFUSALS for reason in connection.scalars(reasons))
