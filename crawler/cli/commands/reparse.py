import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import check_flags, option_help, reader_flags
from crawler.cli.output import print_stderr, print_written
from crawler.cli.summary import format_change_totals, print_failures, print_health, print_item_notes
from crawler.options import DECLARED
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import Settings
from crawler.service.commands import reparse as service
from crawler.service.definition import Checks
from crawler.wording import format_duration, one_line, pluralize

_MAX_FIELDS = 20
_SECONDS_BETWEEN_LINES = 5


@flags.crawl_name
@flags.optional_spider
@flags.outputs
@option("--run", type=int, metavar="N", help="The run whose archive to read. Default: the latest.")
@flags.start_arguments
@flags.key_fields
@option("--content", metavar="FORM", help=option_help(DECLARED["content"]))
@option("--chunks", type=int, metavar="CHARACTERS", help=option_help(DECLARED["chunks"]))
@option("--extract", metavar="KIND", help=option_help(DECLARED["extract"]))
@option("--item-key", multiple=True, metavar="FIELD", help=option_help(DECLARED["item_key"]))
@option("--workers", type=int, metavar="N", help="Processes. Default: one for each CPU")
@check_flags
@reader_flags
def reparse(cluster: Cluster, name: str, key: Sequence[str], checks: Checks, **given: Any) -> None:
    """SPIDER is by default the run's spider, as it is now."""
    print_result = partial(print_reparsed, settings=cluster.settings, keys=key)
    given |= asdict(checks)
    service.reparse(cluster, name, key=key, progress=_progress_printer(), on_result=print_result, **given)


def print_reparsed(result: service.Reparsed, settings: Settings, keys: Sequence[str] = ()) -> None:
    _print_summary(result, settings)
    for written in result.written:
        print_written(written)
    _print_differences(result, settings, keys)
    print_health(status := result.summary.status, settings)
    if status.published_run == status.run and not result.written:
        print_stderr(f"To save the items: {settings.command('export', status.name)} -o FILE")


def _progress_printer() -> Callable[[Mapping[str, int]], None]:
    printed_at = time.monotonic()

    def print_if_due(counts: Mapping[str, int]) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
            printed_at = time.monotonic()
            requests, items = counts["discovered"], counts["items"]
            print_stderr(f"{pluralize(requests, 'request')}, {pluralize(items, 'item')}")

    return print_if_due


def _print_summary(result: service.Reparsed, settings: Settings) -> None:
    summary, status = result.summary, result.summary.status
    print_stderr(
        f"Reparsed run {result.source_run} of {status.name} as run {status.run} "
        f"in {format_duration(status.elapsed)}: {status.done:,} done, {status.failed:,} failed, "
        f"{status.skipped:,} skipped, {pluralize(status.items, 'item')}"
    )
    for section in summary.sections:
        for line in section.lines:
            print_stderr(f"  {line}")
    print_item_notes(summary)
    print_failures(summary)
    if missing := status.reasons["skipped"].get(Reason.NOT_ARCHIVED):
        print_stderr(f"  The archive could not answer {pluralize(missing, 'request')}:")
        for record in summary.not_archived:
            print_stderr(f"    {record.method} {record.url}")
        if missing > len(summary.not_archived):
            export_command = settings.command("export", status.name, "--pages", "--run", str(status.run))
            print_stderr(f"    `{export_command}` lists them all, as {Reason.NOT_ARCHIVED}.")


def _print_differences(result: service.Reparsed, settings: Settings, keys: Sequence[str]) -> None:
    source, status, fields = result.source_run, result.summary.status, result.changed_fields
    print_stderr(f"Against run {source}: {format_change_totals(result.totals, result.unchecked)}")
    for name, count in fields.most_common(_MAX_FIELDS):
        print_stderr(f'  "{one_line(name)}" changed on {pluralize(count, "item")}')
    if len(fields) > _MAX_FIELDS:
        more = pluralize(len(fields) - _MAX_FIELDS, "more field")
        words = [f"--from {source}", f"--to {status.run}"]
        words += [f"--key {shlex.quote(key)}" for key in keys]
        print_stderr(f"  and {more}; `{settings.command('changes', status.name, *words)}` has all")
