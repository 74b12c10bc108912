import json
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Annotated

from typer import Argument, Option

from crawler.cli.flags import AsJson
from crawler.cli.output import print_stdout
from crawler.cli.trap_notes import queue_patterns, trap_lines, traps_of
from crawler.cluster.cluster import Cluster
from crawler.cluster.run_health import read_health, readable_healths
from crawler.cluster.settings import Settings
from crawler.cluster.status_text import host_waiting_for, status_json, waiting_for
from crawler.frontier.redis.status import HostStatus, Status, all_statuses
from crawler.health.verdict import Health, describe_differing_duplicates
from crawler.model.record import StoreError
from crawler.sessions.status import proxy_rows, session_rows
from crawler.wording import format_counts, format_duration, one_line, pluralize

_COUNTERS = ("discovered", "queued", "active", "done", "failed", "skipped", "items")
_CLEAR_SCREEN = "\x1b[H\x1b[J"


def status(
    settings: Settings,
    name: Annotated[str | None, Argument(metavar="[NAME]", help="One crawl, with its hosts.")] = None,
    as_json: AsJson = False,
    watch: Annotated[bool, Option("--watch", help="Show it again each second, until Ctrl-C.")] = False,
) -> None:
    if not (name or settings.redis or settings.state.is_dir()):
        print_stdout("[]" if as_json else _no_crawls(settings))
        return
    with Cluster(settings) as cluster:
        while True:
            text = _describe_crawl(cluster, name, as_json) if name else _describe_all_crawls(cluster, as_json)
            if watch and not as_json and sys.stdout.isatty():
                print(_CLEAR_SCREEN, end="")
            print_stdout(text)
            if not watch:
                return
            sys.stdout.flush()
            time.sleep(1)


def _no_crawls(settings: Settings) -> str:
    return f"There are no crawls yet. Start one with: {settings.command('run', 'URL')}"


def _describe_all_crawls(cluster: Cluster, as_json: bool) -> str:
    by_run = all_statuses(cluster.redis)
    if as_json:
        healths = readable_healths(cluster, by_run)
        return json.dumps([status_json(by_run[id], cluster.settings, healths.get(id)) for id in by_run])
    crawls = by_run.values()
    if not crawls:
        return _no_crawls(cluster.settings)
    columns = ("name", "state", "run", *_COUNTERS)
    rows = [[getattr(crawl, column) for column in columns] for crawl in crawls]
    waits = [
        f"{crawl.name} is waiting: {one_line(wait)}"
        for crawl in crawls
        for wait in waiting_for(crawl, cluster.settings)
    ]
    return "\n".join([*_table_lines(columns, rows), *waits])


def _describe_crawl(cluster: Cluster, name: str, as_json: bool) -> str:
    # SQLAlchemy takes a quarter of a second to import, and the list of all crawls does not need it.
    from crawler.store.queries import refusal_counts

    run = cluster.find(name)
    crawl = cluster.status(run)
    try:
        not_followed = refusal_counts(cluster.store_of(run), run.id)
        health = read_health(cluster, run, crawl)
    except StoreError:
        not_followed, health = None, None
    patterns = queue_patterns(cluster, run, crawl)
    if as_json:
        details = {
            "not_followed": not_followed,
            "traps": [
                {"pattern": pattern, "example": url} for pattern, url in traps_of(cluster, run).items()
            ],
            "queue_patterns": [
                {"pattern": pattern, "share": round(share, 3), "example": url}
                for pattern, share, url in patterns
            ],
        }
        return json.dumps(status_json(crawl, cluster.settings, health) | details)
    lines = list(_crawl_lines(crawl, cluster.settings, not_followed or {}, health))
    if traps := list(trap_lines(cluster, run, crawl)):
        lines += ["", *map(one_line, traps)]
    if patterns:
        rows = [[f"{share:.0%}", one_line(pattern), url] for pattern, share, url in patterns]
        lines += ["", *_table_lines(["queue", "pattern", "example"], rows)]
    return "\n".join(lines)


def _crawl_lines(
    crawl: Status, settings: Settings, not_followed: dict[str, int], health: Health | None
) -> Iterator[str]:
    budget = ", with its budget spent" if crawl.budget_spent else ""
    yield (
        f"{crawl.name}, run {crawl.run}: {crawl.state} after {format_duration(crawl.elapsed)}{budget}; "
        f"{pluralize(crawl.workers, 'worker')}"
    )
    yield format_counts({name: getattr(crawl, name) for name in _COUNTERS})
    if crawl.stop_reason:
        yield f"It stopped itself: {one_line(crawl.stop_reason)}"
    if crawl.duplicate_items:
        yield f"Duplicate items left out: {crawl.duplicate_items:,}"
    reasons = {
        "Failed": crawl.reasons["failed"],
        "Skipped": crawl.reasons["skipped"],
        "Links not followed": not_followed,
    }
    yield from (f"{label}: {format_counts(counts)}" for label, counts in reasons.items() if counts)
    if count := crawl.fields.differing_duplicates:
        yield describe_differing_duplicates(count)
    if health:
        yield health.comparison()
        yield from (f"  {warning.message}" for warning in health.warnings)
    yield from (f"Waiting: {one_line(wait)}" for wait in waiting_for(crawl, settings))
    yield from _session_lines(crawl)
    if crawl.hosts:
        columns = ("host", "queued", "active", "done", "failed", "connections")
        rows = [
            [
                *(getattr(host, column) for column in columns),
                _describe_rate(host, host_waiting_for(host, crawl, settings)),
            ]
            for host in crawl.hosts
        ]
        yield ""
        yield from _table_lines([*columns, "rate"], rows)
    if more := crawl.host_count - len(crawl.hosts):
        yield f"and {more:,} more with requests queued"


def _session_lines(crawl: Status) -> Iterator[str]:
    if sessions := session_rows(crawl):
        rows = [[cell if cell == 0 else cell or "-" for cell in session.values()] for session in sessions]
        yield ""
        yield from _table_lines([*sessions[0]], rows)
    if resting := [proxy["proxy"] for proxy in proxy_rows(crawl) if proxy["resting"]]:
        yield f"Proxies that are resting: {', '.join(resting)}"


def _describe_rate(host: HostStatus, wait: str | None) -> str:
    notes = [
        f"{host.rate:.3g}/s" if host.rate is not None else "no limit",
        f"Crawl-delay {host.crawl_delay:g} s" if host.crawl_delay else None,
        "slowed by errors" if host.slowed else None,
        wait,
    ]
    return "; ".join(filter(None, notes))


def _table_lines(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Align numbers right and text left. Rich would wrap long rows, which breaks scripts that read them."""
    cells = [
        headings,
        *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if isinstance(cell, int) else str.ljust for cell in rows[0]]
    return [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    ]
