"""Reads a run's figures from the result store."""

from collections import Counter, defaultdict

from sqlalchemy import Connection, func, select

from crawler.features.health.redirect_ends import commonest_redirect_end
from crawler.model.figures import MAX_FIELDS, Failures, Figures, ItemFigures
from crawler.reasons import Reason
from crawler.spiders.required import fields_of
from crawler.store.database import stream_rows
from crawler.store.item_files import ITEM_COLUMNS, items_with_file_names
from crawler.store.tables import IS_FAILED, ITEM_TYPE, items, pages


def measure(connection: Connection, run: int) -> Figures:
    """`run` is the number by which the store's tables refer to the run."""
    is_last_of_chain = pages.c.reason.is_distinct_from(Reason.REDIRECT.value)
    by_parser = select(pages.c.parser, func.count()).where(pages.c.run == run, is_last_of_chain)
    requests = connection.execute(by_parser.group_by(pages.c.parser).order_by(pages.c.parser))
    newest = select(pages.c.method, pages.c.url).where(pages.c.run == run).order_by(pages.c.sequence.desc())
    last = connection.execute(newest.limit(1)).first()
    return Figures(
        {row[0]: row[1] for row in requests},
        _items_by_type(connection, run),
        _failures_by_reason(connection, run),
        *commonest_redirect_end(connection, run),
        last_request=f"{last.method} {last.url.partition('?')[0]}" if last else "",
    )


def _items_by_type(connection: Connection, run: int) -> dict[str, ItemFigures]:
    counts: Counter[str] = Counter()
    filled_by_type: dict[str, dict[str, int]] = defaultdict(dict)
    query = select(ITEM_TYPE.label("type_name"), *ITEM_COLUMNS).where(items.c.run == run)
    # Items are read as they are exported, so a file that failed does not fill its field.
    for row, item in items_with_file_names(connection, run, stream_rows(connection, query)):
        counts[row.type_name] += 1
        filled = filled_by_type[row.type_name]
        for name, is_filled in fields_of(item, has_files=bool(row.file_links)).items():
            if name in filled or len(filled) < MAX_FIELDS:
                filled[name] = filled.get(name, 0) + is_filled
    return {name: ItemFigures(count, filled_by_type[name]) for name, count in counts.most_common()}


def _failures_by_reason(connection: Connection, run: int) -> dict[str, Failures]:
    query = select(pages.c.reason, pages.c.url, pages.c.detail).where(pages.c.run == run, IS_FAILED)
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for row in stream_rows(connection, query.order_by(pages.c.sequence)):
        counts[row.reason] += 1
        examples.setdefault(row.reason, f"{row.url}: {row.detail}" if row.detail else row.url)
    return {reason: Failures(count, examples[reason]) for reason, count in counts.most_common()}
