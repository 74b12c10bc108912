"""Reads a run's figures from the result store."""

import json
from collections import Counter, defaultdict

from sqlalchemy import Connection, exists, func, select

from crawler.features.health.redirect_ends import commonest_redirect_end
from crawler.frontier.protocol import NOT_PAGES
from crawler.model.figures import MAX_FIELDS, SAMPLED_ITEMS, SAMPLED_SEEDS, Failures, Figures, ItemFigures
from crawler.model.file_links import ASSET_PARSER
from crawler.model.urls import origin_of
from crawler.reasons import Reason
from crawler.spiders.required import fields_of
from crawler.store.database import stream_rows
from crawler.store.item_files import ITEM_COLUMNS, items_with_file_names
from crawler.store.tables import IS_FAILED, ITEM_TYPE, items, pages, refusals, run_files

_UNREACHABLE = (
    *(Reason.DNS, Reason.CONNECTION, Reason.TIMEOUT, Reason.TLS),
    *(Reason.ROBOTS_UNREACHABLE, Reason.HOST_DOWN, Reason.PRIVATE_ADDRESS),
)
# A crawl that meets this many dead hosts goes far beyond one site, so links to them are ordinary too.
_MANY_DEAD_HOSTS = 5


def measure(connection: Connection, run: int) -> Figures:
    """`run` is the number by which the store's tables refer to the run."""
    is_last_of_chain = pages.c.reason.is_distinct_from(Reason.REDIRECT.value)
    by_parser = select(pages.c.parser, func.count()).where(pages.c.run == run, is_last_of_chain)
    requests = connection.execute(by_parser.group_by(pages.c.parser).order_by(pages.c.parser))
    newest = select(pages.c.method, pages.c.url).where(pages.c.run == run).order_by(pages.c.sequence.desc())
    last = connection.execute(newest.limit(1)).first()
    is_done = (pages.c.run == run) & (pages.c.outcome == "done")
    by_reason = select(pages.c.reason, func.count()).where(is_done).group_by(pages.c.reason)
    done = {row[0]: row[1] for row in connection.execute(by_reason)}
    seeds = select(pages.c.id).where(pages.c.run == run, pages.c.parent.is_(None)).order_by(pages.c.id)
    on_dead_hosts = _failures_on_dead_hosts(connection, run)
    return Figures(
        {row[0]: row[1] for row in requests},
        _items_by_type(connection, run),
        _failures_by_reason(connection, run),
        *commonest_redirect_end(connection, run),
        last_request=f"{last.method} {last.url.partition('?')[0]}" if last else "",
        succeeded=sum(count for reason, count in done.items() if reason not in NOT_PAGES),
        cut_short=done.get(Reason.CUT_SHORT, 0),
        has_saved_files=bool(connection.scalar(select(exists().where(run_files.c.run == run)))),
        ordinary_failures=dict(on_dead_hosts + _failures_of_assets(connection, run)),
        dead_host_requests=on_dead_hosts.total(),
        left_out=_left_out(connection, run),
        seed_sample=list(connection.scalars(seeds.limit(SAMPLED_SEEDS))),
    )


def _left_out(connection: Connection, run: int) -> dict[str, int]:
    refused = select(refusals.c.reason, func.count()).where(refusals.c.run == run).group_by(refusals.c.reason)
    skipped = select(pages.c.reason, func.count()).where(pages.c.run == run, pages.c.outcome == "skipped")
    counts: Counter[str] = Counter()
    for query in (refused, skipped.group_by(pages.c.reason)):
        counts.update({row[0]: row[1] for row in connection.execute(query)})
    return dict(counts)


def _failures_of_assets(connection: Connection, run: int) -> Counter[str]:
    query = select(pages.c.reason).where(pages.c.run == run, IS_FAILED, pages.c.parser == ASSET_PARSER)
    return Counter(row.reason for row in stream_rows(connection, query))


def _failures_on_dead_hosts(connection: Connection, run: int) -> Counter[str]:
    """By reason, the seeds that failed on a host which has answered no request at all."""
    of_run = select(pages.c.url, pages.c.reason, pages.c.depth).where(pages.c.run == run)
    is_unreachable = pages.c.reason.in_([reason.value for reason in _UNREACHABLE])
    failures = of_run.where(IS_FAILED, is_unreachable, pages.c.parser != ASSET_PARSER)
    if not (dead := {origin_of(row.url) for row in stream_rows(connection, failures)}):
        return Counter()
    for row in stream_rows(connection, of_run.where(pages.c.status.is_not(None))):
        dead.discard(origin_of(row.url))
    return Counter(
        row.reason
        for row in stream_rows(connection, failures)
        if origin_of(row.url) in dead and (row.depth == 0 or len(dead) >= _MANY_DEAD_HOSTS)
    )


def _items_by_type(connection: Connection, run: int) -> dict[str, ItemFigures]:
    counts: Counter[str] = Counter()
    filled_by_type: dict[str, dict[str, int]] = defaultdict(dict)
    values_by_type: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    query = select(ITEM_TYPE.label("type_name"), *ITEM_COLUMNS).where(items.c.run == run)
    # Items are read as they are exported, so a file that failed does not fill its field.
    for row, item in items_with_file_names(connection, run, stream_rows(connection, query)):
        counts[row.type_name] += 1
        filled = filled_by_type[row.type_name]
        for name, is_filled in fields_of(item, has_files=bool(row.file_links)).items():
            if name in filled or len(filled) < MAX_FIELDS:
                filled[name] = filled.get(name, 0) + is_filled
        if counts[row.type_name] <= SAMPLED_ITEMS:
            for name, value in json.loads(item, parse_int=str).items():
                if name in filled:
                    values_by_type[row.type_name][name].add(hash(repr(value)))
    return {
        name: ItemFigures(
            count,
            filled_by_type[name],
            {field: len(values) for field, values in values_by_type[name].items()},
        )
        for name, count in counts.most_common()
    }


def _failures_by_reason(connection: Connection, run: int) -> dict[str, Failures]:
    query = select(pages.c.reason, pages.c.url, pages.c.detail).where(pages.c.run == run, IS_FAILED)
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for row in stream_rows(connection, query.order_by(pages.c.sequence)):
        counts[row.reason] += 1
        examples.setdefault(row.reason, f"{row.url}: {row.detail}" if row.detail else row.url)
    return {reason: Failures(count, examples[reason]) for reason, count in counts.most_common()}
