import shlex
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from textwrap import indent
from typing import Annotated

from typer import Argument, Option

from crawler.archive.changes import compare_runs
from crawler.cli.checks import Checks
from crawler.cli.exporting import write_output
from crawler.cli.flag_groups import option_help
from crawler.cli.flags import CrawlName, KeyFields, Outputs, StartArguments, parse_arg_flags
from crawler.cli.item_notes import print_item_notes
from crawler.cli.output import print_stderr, print_warnings
from crawler.cli.summary import MAX_EXAMPLES, format_change_totals, print_health
from crawler.cluster import reparsing
from crawler.cluster.cluster import Cluster
from crawler.cluster.machine import cpu_count
from crawler.cluster.settings import Settings
from crawler.cluster.stored import OpenRun, find_stored
from crawler.errors import UsageError
from crawler.export import check_output
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.options import DECLARED, validate_options
from crawler.reasons import Reason
from crawler.spiders.spider import unused_options
from crawler.store import queries
from crawler.wording import format_counts, format_duration, one_line, pluralize

_MAX_FIELDS = 20
_SECONDS_BETWEEN_LINES = 5


def reparse(
    settings: Settings,
    name: CrawlName,
    spider: Annotated[
        str | None, Argument(metavar="[SPIDER]", help="Default: the run's spider, as it is now.")
    ] = None,
    output: Outputs = None,
    run: Annotated[
        int | None, Option(metavar="N", help="The run whose archive to read. Default: the latest.")
    ] = None,
    arg: StartArguments = None,
    key: KeyFields = None,
    content: Annotated[str | None, Option(metavar="FORM", help=option_help(DECLARED["content"]))] = None,
    item_key: Annotated[
        list[str] | None, Option(metavar="FIELD", help=option_help(DECLARED["item_key"]))
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", min=1, help="Processes. Default: one for each CPU")
    ] = None,
) -> int:
    given = {"content": content, "item_key": item_key}
    flags = validate_options({name: value for name, value in given.items() if value})
    arguments = parse_arg_flags(arg)
    for target in output or ():
        check_output(target)
    with Cluster(settings, create=bool(settings.store)) as cluster:
        source = find_stored(cluster, name, run)
        new_run = reparsing.reparse(
            cluster,
            name,
            source,
            spider_file=spider,
            arguments=arguments,
            flags=flags,
            processes=workers or cpu_count(),
            progress=_progress_printer(),
        )
        print_warnings(*unused_options(new_run.config.spider, new_run.config.options))
        status = cluster.status(new_run, hosts=0)
        _print_summary(settings, source, new_run, status)
        with queries.snapshot(source.store, new_run.id) as snapshot:
            for target in output or ():
                if status.succeeded or status.items:
                    write_output(target, snapshot, new_run.config.options.content)
                else:
                    print_stderr(f"Did not write {target}, since no page succeeded.")
        try:
            _print_differences(settings, source, new_run, key or ())
        except UsageError as error:
            # The new run is already stored, so a mistyped --key must not fail the command.
            default = "--item-key" if new_run.config.options.item_key else "their page"
            print_warnings(f"matching items by {default}, since {error}")
            _print_differences(settings, source, new_run, ())
        checks = Checks()
        print_health(settings, name, checks.health_of(cluster, new_run, status))
        return checks.exit_code(status)


def _progress_printer() -> Callable[[Mapping[str, int]], None]:
    printed_at = time.monotonic()

    def print_if_due(counts: Mapping[str, int]) -> None:
        nonlocal printed_at
        if time.monotonic() - printed_at > _SECONDS_BETWEEN_LINES:
            printed_at = time.monotonic()
            requests, items = counts["discovered"], counts["items"]
            print_stderr(f"{pluralize(requests, 'request')}, {pluralize(items, 'item')}")

    return print_if_due


def _print_summary(settings: Settings, source: OpenRun, run: Run, status: Status) -> None:
    print_stderr(
        f"Reparsed run {source.number} of {run.name} as run {run.number} "
        f"in {format_duration(status.elapsed)}: {status.done:,} done, {status.failed:,} failed, "
        f"{status.skipped:,} skipped, {pluralize(status.items, 'item')}"
    )
    print_item_notes(source.store, run, status)
    if failed := status.reasons["failed"]:
        print_stderr(f"  Failed: {format_counts(failed)}")
    for reason in islice(failed, MAX_EXAMPLES):
        if record := next(queries.failures(source.store, run.id, reason), None):
            detail = f": {record.detail}" if record.detail else ""
            print_stderr(indent(f"{reason} at {record.url}{detail}", "    "))
    if missing := status.reasons["skipped"].get(Reason.NOT_ARCHIVED):
        print_stderr(f"  The archive could not answer {pluralize(missing, 'request')}:")
        for record in queries.first_with_reason(source.store, run.id, Reason.NOT_ARCHIVED, MAX_EXAMPLES):
            print_stderr(f"    {record.method} {record.url}")
        if missing > MAX_EXAMPLES:
            export_command = settings.command("export", run.name, "--pages")
            print_stderr(f"    `{export_command}` lists them all, as {Reason.NOT_ARCHIVED}.")


def _print_differences(settings: Settings, source: OpenRun, run: Run, keys: Sequence[str]) -> None:
    totals: Counter[str] = Counter()
    changed_fields: Counter[str] = Counter()
    with (
        queries.snapshot(source.store, source.id) as old,
        queries.snapshot(source.store, run.id) as new,
        compare_runs(old, new, new_is_complete=True, keys=keys) as comparison,
    ):
        for change in comparison.changes():
            totals[change.change] += 1
            changed_fields.update(change.fields)
    print_stderr(f"Against run {source.number}: {format_change_totals(totals, comparison.unchecked)}")
    for name, count in changed_fields.most_common(_MAX_FIELDS):
        print_stderr(f'  "{one_line(name)}" changed on {pluralize(count, "item")}')
    if len(changed_fields) > _MAX_FIELDS:
        more = pluralize(len(changed_fields) - _MAX_FIELDS, "more field")
        flags = [f"--from {source.number}"] if source.number != run.number - 1 else []
        flags += [f"--key {shlex.quote(key)}" for key in keys]
        print_stderr(f"  and {more}; `{settings.command('changes', run.name, *flags)}` has all")
