import json
import sys
import time
from collections.abc import Iterator, Sequence

from click import argument, option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.job_lines import output_lines, output_state, schedule_lines
from crawler.cli.output import print_stdout, table_lines
from crawler.model.health import describe_differing_duplicates
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.queries import status as service
from crawler.service.queries.status import CrawlStatus, HostFigures
from crawler.wording import format_counts, format_duration, one_line, pluralize

_COUNTERS = ("discovered", "queued", "active", "done", "failed", "skipped", "items")
_CLEAR_SCREEN = "\x1b[H\x1b[J"


@argument("name", required=False, metavar="[NAME]")
@flags.as_json
@option("--watch", is_flag=True, help="Show it again each second, until Ctrl-C.")
@reader_flags
def status(cluster: Cluster, name: str | None, as_json: bool, watch: bool) -> None:
    while True:
        if name:
            crawl = service.of_crawl(cluster, name)
            text = json.dumps(crawl.to_dict()) if as_json else "\n".join(_crawl_lines(crawl))
        else:
            crawls = service.of_all_crawls(cluster)
            text = (
                json.dumps([one.to_dict() for one in crawls])
                if as_json
                else _overview(crawls, cluster.settings)
            )
        if watch and not as_json and sys.stdout.isatty():
            print(_CLEAR_SCREEN, end="")
        print_stdout(text)
        if not watch:
            return
        sys.stdout.flush()
        time.sleep(1)


def _overview(crawls: Sequence[CrawlStatus], settings: Settings) -> str:
    if not crawls:
        return f"There are no crawls yet. Start one with: {settings.command('run', 'URL')}"
    columns = ("name", "state", "run", *_COUNTERS)
    rows = [[getattr(crawl, column) for column in columns] for crawl in crawls]
    waits = [f"{crawl.name} is waiting: {one_line(wait)}" for crawl in crawls for wait in crawl.waiting_for]
    for crawl in crawls:
        waits += [
            f"{crawl.name}: {output_state(one)}" for one in crawl.outputs if one.failing_seconds is not None
        ]
        if crawl.schedule and crawl.schedule.why_late:
            waits.append(f"{crawl.name} is late: {one_line(crawl.schedule.why_late)}")
    return "\n".join([*table_lines(columns, rows), *waits])


def _crawl_lines(crawl: CrawlStatus) -> Iterator[str]:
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
        "Links not followed": crawl.not_followed,
    }
    yield from (f"{label}: {format_counts(counts)}" for label, counts in reasons.items() if counts)
    if count := crawl.differing_duplicates:
        yield describe_differing_duplicates(count)
    if health := crawl.health:
        yield health.comparison()
        yield from (f"  {warning.message}" for warning in health.warnings)
    if crawl.published_run not in (None, crawl.run):
        yield f"The published run is run {crawl.published_run}."
    yield from schedule_lines(crawl.schedule) if crawl.schedule else ()
    yield from output_lines(crawl.outputs)
    yield from (f"Waiting: {one_line(wait)}" for wait in crawl.waiting_for)
    if crawl.hosts:
        columns = ("host", "queued", "active", "done", "failed", "connections")
        rows = [
            [*(getattr(host, column) for column in columns), _describe_rate(host)] for host in crawl.hosts
        ]
        yield from ["", *table_lines([*columns, "rate"], rows)]
    if more := crawl.host_count - len(crawl.hosts):
        yield f"and {more:,} more with requests queued"
    for section in crawl.sections:
        if section.lines:
            yield from ["", *map(one_line, section.lines)]
        if section.table:
            yield from ["", *table_lines(section.table[0], section.table[1:])]


def _describe_rate(host: HostFigures) -> str:
    notes = [
        f"{host.rate:.3g}/s" if host.rate is not None else "no limit",
        f"Crawl-delay {host.crawl_delay:g} s" if host.crawl_delay else None,
        "slowed by errors" if host.slowed else None,
        host.waiting_for,
    ]
    return "; ".join(filter(None, notes))
