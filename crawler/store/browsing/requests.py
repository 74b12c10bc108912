"""Failed requests a page at a time, and archived responses."""

from sqlalchemy import select

from crawler.model.capture import Capture
from crawler.model.record import Record
from crawler.store.queries import RECORDS, record_of, run_key, with_body
from crawler.store.store import Store
from crawler.store.tables import IS_FAILED, captures, pages
from crawler.store.text import storable


def failures_after(
    store: Store, run_id: str, reason: str | None, after: int, limit: int
) -> tuple[list[Record], int | None]:
    """Also returns the `after` of the next page, if there is one."""
    query = RECORDS.where(pages.c.run == run_key(run_id), IS_FAILED, pages.c.sequence > after)
    if reason:
        query = query.where(pages.c.reason == storable(reason))
    query = query.add_columns(pages.c.sequence).order_by(pages.c.sequence).limit(limit + 1)
    rows = store.database.rows(query)
    return [record_of(row) for row in rows[:limit]], rows[limit - 1].sequence if rows[limit:] else None


def capture_of(store: Store, run_id: str, page: int, *, reads_body: bool) -> Capture | None:
    """None unless the archive has a body for this request."""
    query = select(captures.c.data).where(captures.c.run == run_key(run_id), captures.c.page == page)
    with store.database.reading() as connection:
        if not (text := connection.scalar(query.where(captures.c.body.is_not(None)))):
            return None
        return with_body(connection, Capture.from_json(text)) if reads_body else Capture.from_json(text)
