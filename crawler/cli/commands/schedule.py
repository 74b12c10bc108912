import json
from dataclasses import asdict
from typing import Any

from click import argument, option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.job_lines import output_lines, schedule_lines, shown_time
from crawler.cli.output import print_stderr, print_stdout, table_lines
from crawler.errors import UsageError
from crawler.runtime.cluster import Cluster
from crawler.service.commands import schedule as service
from crawler.service.queries import jobs, status
from crawler.service.queries.job_figures import ScheduleStatus
from crawler.wording import one_line


@argument("name", required=False, metavar="[NAME]")
@argument("cron", nargs=-1, metavar="[CRON]")
@option("--timezone", metavar="ZONE", help="Such as Europe/Lisbon. Default: UTC")
@option("--keep", type=int, metavar="N", help="Prune all but the N latest runs. Default: 0, which keeps all")
@option("--off", is_flag=True, help="Remove the schedule.")
@flags.as_json
@reader_flags
def schedule(cluster: Cluster, name: str | None, cron: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """CRON is like "0 3 * * *", in quotes. Each run has the flags, outputs and notices of the crawl."""
    if not name:
        if given["off"] or given["timezone"] or given["keep"] is not None:
            raise UsageError("give the name of a crawl")
        _print_all(cluster, jobs.schedules(cluster), as_json)
    elif not (found := service.schedule(cluster, name, " ".join(cron) or None, **given)):
        print_stderr(f"Removed the schedule of {name}. A run that has begun goes on.")
    elif as_json:
        print_stdout(json.dumps(asdict(found)))
    else:
        crawl = status.of_crawl(cluster, name)
        print_stdout("\n".join([*schedule_lines(found), *output_lines(crawl.outputs)]))
        if not crawl.workers:
            print_stderr(f"No workers are running; start some with `{cluster.settings.command('worker')}`.")


def _print_all(cluster: Cluster, schedules: list[ScheduleStatus], as_json: bool) -> None:
    if as_json:
        return print_stdout(json.dumps([asdict(one) for one in schedules]))
    if not schedules:
        return print_stdout(
            f"There are no schedules. Add one with: {cluster.settings.command('schedule', 'NAME', 'CRON')}"
        )
    rows = [
        [
            *(one.name, one.cron, one.timezone, str(one.keep or "all"), shown_time(one.next_run_at)),
            f"{shown_time(one.last_run_at)}, run {one.last_run}: {one.last_run_state}"
            if one.last_run_at
            else "",
        ]
        for one in schedules
    ]
    late = [f"{one.name} is late: {one_line(one.why_late)}" for one in schedules if one.why_late]
    return print_stdout(
        "\n".join([*table_lines(("name", "cron", "timezone", "keep", "next run", "last run"), rows), *late])
    )
