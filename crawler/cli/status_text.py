"""What `crawlery status` prints."""

import json
from collections.abc import Sequence

from crawler.cli.terminal import by_reason, count, duration, one_line
from crawler.cluster.cluster import Cluster
from crawler.frontier.status import HostStatus, Status, all_statuses
from crawler.model.record import StoreError

NO_CRAWLS = "There are no crawls yet. Start one with: crawlery run URL"
_COUNTS = ("discovered", "queued", "active", "done", "failed", "skipped", "items")


def all_crawls(cluster: Cluster, as_json: bool) -> str:
    statuses = all_statuses(cluster.redis)
    if as_json:
        return json.dumps([status.as_dict() for status in statuses])
    if not statuses:
        return NO_CRAWLS
    rows = [(s.name, s.state, s.run, *(getattr(s, name) for name in _COUNTS)) for s in statuses]
    waits = [f"{s.name} is waiting: {one_line(wait)}" for s in statuses for wait in s.waiting_for]
    return "\n".join([*_table(("name", "state", "run", *_COUNTS), rows), *waits])


def one_crawl(cluster: Cluster, name: str, as_json: bool) -> str:
    run = cluster.find(name)
    status = cluster.status(run)
    try:
        from crawler.store.queries import refusal_counts

        refused = refusal_counts(cluster.store_of(run), run.id)
    except StoreError:
        refused = None
    if as_json:
        return json.dumps(status.as_dict() | {"not_followed": refused})
    return "\n".join(_describe(status, refused or {}))


def _describe(status: Status, refused: dict[str, int]) -> list[str]:
    spent = ", with its budget spent" if status.budget_spent else ""
    lines = [
        f"{status.name}, run {status.run}: {status.state} after {duration(status.elapsed)}{spent}; "
        f"{count(status.workers, 'worker')}",
        ", ".join(f"{getattr(status, name):,} {name}" for name in _COUNTS),
    ]
    groups = {
        "Failed": status.reasons["failed"],
        "Skipped": status.reasons["skipped"],
        "Links not followed": refused,
    }
    lines += [f"{label}: {by_reason(counts)}" for label, counts in groups.items() if counts]
    lines += [f"Waiting: {one_line(wait)}" for wait in status.waiting_for]
    if status.hosts:
        head = ("host", "queued", "active", "done", "failed", "connections", "rate")
        rows = [(h.host, h.queued, h.active, h.done, h.failed, h.connections, _pace(h)) for h in status.hosts]
        lines += ["", *_table(head, rows)]
    if more := status.host_count - len(status.hosts):
        lines.append(f"and {more:,} more with requests queued")
    return lines


def _pace(host: HostStatus) -> str:
    notes = [f"{host.rate:.3g}/s" if host.rate is not None else "no limit"]
    notes += [f"Crawl-delay {host.crawl_delay:g} s"] if host.crawl_delay else []
    notes += ["slowed by errors"] if host.slowed else []
    return "; ".join([*notes, *filter(None, [host.waiting_for])])


def _table(head: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [list(head), *([f"{v:,}" if isinstance(v, int) else str(v) for v in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if isinstance(value, int) else str.ljust for value in rows[0]]
    return [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    ]
