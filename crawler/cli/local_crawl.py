"""Runs a crawl on this machine for `run` and `demo`, and writes its outputs."""

import os
from collections.abc import Sequence
from contextlib import suppress

from crawler.cli.checks import Checks, reject
from crawler.cli.exporting import check_mirror, write_mirror, write_output
from crawler.cli.interrupts import Interrupts, handle_interrupts
from crawler.cli.output import print_stderr, print_warnings
from crawler.cli.progress import progress_display
from crawler.cli.summary import summarise
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.logs import log_to_stderr
from crawler.cluster.plan import Plan
from crawler.cluster.runner import CrawlRunner
from crawler.cluster.settings import Settings, WorkerOptions
from crawler.errors import CrawleryError, UsageError
from crawler.export import check_output, is_folder, is_warc
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.options import Options

_STOPPING_MESSAGE = "Stopping once the pages in flight have finished. Ctrl-C again leaves at once."


def run_crawl(
    plan: Plan,
    settings: Settings,
    worker_options: WorkerOptions,
    outputs: Sequence[str],
    checks: Checks,
    *,
    new_run: bool = False,
    serial: bool = False,
    keeps_state: bool = True,
    mirror: str | None = None,
) -> int:
    """Return the exit code. Without `keeps_state`, no advice on resuming or exporting is printed."""
    _check_outputs(plan, outputs)
    if mirror:
        check_mirror(mirror)
    log_to_stderr(worker_options.log_level, worker_options.log_json)
    interrupts = handle_interrupts()
    with Cluster(settings, create=True) as cluster:
        print_warnings(*cluster.warnings, *plan.warnings)
        with CrawlRunner(cluster, plan, worker_options, new_run=new_run, serial=serial) as runner:
            run = runner.run
            print_stderr(f"{'Resuming' if run.version > 1 else 'Crawling'} {run.name}, run {run.number}")
            status = _seed_and_crawl(cluster, runner, plan, interrupts, serial)
        health = None
        if status:
            checks, health = summarise(cluster, run, status, checks)
        if checks.rejects(health):
            return reject(cluster, run, outputs)
        export_command = settings.command("export", run.name)
        if not status or status.state != "finished":
            if keeps_state:
                print_stderr(f"To carry on, run the same command. For the items so far: {export_command}")
            return checks.exit_code(status)
        _write_outputs(cluster, run, status, outputs)
        if mirror:
            write_mirror(mirror, cluster.store_of(run), run.id, run.config.identity_rules)
        if keeps_state and not (outputs or mirror) and status.items:
            print_stderr(f"To save the items: {export_command} -o items.jsonl")
        runs.mark_delivered(cluster.redis, run)
        return checks.exit_code(status)


def _check_outputs(plan: Plan, outputs: Sequence[str]) -> None:
    options = Options(**plan.spider.options | plan.flags)
    for output in outputs:
        check_output(output)
        if is_warc(output) and not options.archive:
            raise UsageError(f"{output} is for archived responses; add --archive")
        if is_folder(output) and not options.content and plan.spider.source.kind == "site":
            raise UsageError(
                f"{output} is a folder for each page's content; add --content text, markdown or html"
            )


def _seed_and_crawl(
    cluster: Cluster, runner: CrawlRunner, plan: Plan, interrupts: Interrupts, serial: bool
) -> Status | None:
    """Return the final status. One Ctrl-C lets the pages in flight finish; a second returns None at once."""
    try:
        try:
            # A live display would draw over the prompt of a debugger, which is what --serial is for.
            with progress_display(cluster.settings, plain=serial) as update:
                for status in runner.seed():
                    update(status)
                print_warnings(*plan.problems)
                # A serial crawl notices Ctrl-C only after its current page, which may take long, so the
                # signal handler prints the message for it.
                with interrupts.defer_first(f"{_STOPPING_MESSAGE}\n" if serial else ""):
                    for status in runner.crawl(lambda: not interrupts.count):
                        update(status)
                if interrupts.count:
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            if interrupts.count > 1:
                raise
            if not serial:
                print_stderr(_STOPPING_MESSAGE)
        return runner.shut_down()
    except (KeyboardInterrupt, CrawleryError) as error:
        # Try once to stop the crawl, without waiting for a Redis that may be down.
        cluster.redis.timeout = 0
        with suppress(CrawleryError):
            control.stop(cluster, runner.run)
        if isinstance(error, CrawleryError):
            raise
        return None


def _write_outputs(cluster: Cluster, run: Run, status: Status, outputs: Sequence[str]) -> None:
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import queries

    with queries.snapshot(cluster.store_of(run), run.id) as snapshot:
        for output in outputs:
            if not (status.succeeded or status.items) and (os.path.isfile(output) or os.path.isdir(output)):
                print_stderr(f"Left {output} as it was, since no page succeeded.")
            else:
                write_output(output, snapshot, run.config.options.content)
