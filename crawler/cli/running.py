"""What `crawlery run` does, from the first check to the exit code."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from crawler.cli.progress import progress_display
from crawler.cli.summary import exit_code, say_summary, say_warnings
from crawler.cli.terminal import EXIT_INTERRUPTED, Interrupts, count, say
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.driver import Driver
from crawler.cluster.logs import log_to_stderr
from crawler.cluster.plan import Plan
from crawler.cluster.settings import Pool, Settings
from crawler.errors import CrawleryError, UsageError
from crawler.export import check_output, export_run, is_folder, is_warc
from crawler.frontier import runs
from crawler.frontier.runs import Run
from crawler.frontier.status import Status
from crawler.options import Options

_STOPPING = "Stopping once the pages in flight are in. Ctrl-C again leaves at once."


@dataclass(frozen=True)
class Wanted:
    outputs: Sequence[str]
    min_items: int | None = None
    max_failed: int | None = None


def run_crawl(
    plan: Plan,
    settings: Settings,
    pool: Pool,
    wanted: Wanted,
    *,
    new_run: bool = False,
    serial: bool = False,
    is_kept: bool = True,
) -> int:
    _check_outputs(plan, wanted.outputs)
    log_to_stderr(pool.log_level, pool.log_json)
    interrupts = Interrupts()
    with Cluster(settings, create=True) as cluster:
        say_warnings(cluster.warnings)
        with Driver(cluster, plan, pool, new_run=new_run, serial=serial) as driver:
            run = driver.run
            say(f"{'Resuming' if run.version > 1 else 'Crawling'} {run.name}, run {run.number}")
            status = _drive(cluster, driver, plan, interrupts, serial)
        if status:
            say_summary(cluster, run, status)
        export = settings.command("export", run.name)
        if not status or status.state != "finished":
            if is_kept:
                say(f"To carry on, run the same command. For the items so far: {export}")
            return EXIT_INTERRUPTED
        _write_outputs(cluster, run, status, wanted.outputs)
        if is_kept and not wanted.outputs and status.items:
            say(f"To save the items: {export} -o items.jsonl")
        runs.mark_delivered(cluster.redis, run)
        return exit_code(status, wanted.min_items, wanted.max_failed)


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


def _drive(
    cluster: Cluster, driver: Driver, plan: Plan, interrupts: Interrupts, serial: bool
) -> Status | None:
    """Returns the last status, or None if a second Ctrl-C left no time to take it."""
    try:
        try:
            # A debugger needs the terminal for itself.
            with progress_display(plain=serial) as update:
                for status in driver.seed():
                    update(status)
                say_warnings(plan.problems)
                # A serial crawl comes back here only after its page, which may take long.
                with interrupts.put_off(f"{_STOPPING}\n" if serial else ""):
                    for status in driver.crawl(lambda: not interrupts.count):
                        update(status)
                if interrupts.count:
                    raise KeyboardInterrupt
        except KeyboardInterrupt:
            if interrupts.count > 1:
                raise
            if not serial:
                say(_STOPPING)
        return driver.wind_down()
    except (KeyboardInterrupt, CrawleryError) as error:
        cluster.redis.timeout = 0
        with suppress(CrawleryError):
            control.stop(cluster, driver.run)
        if isinstance(error, CrawleryError):
            raise
        return None


def _write_outputs(cluster: Cluster, run: Run, status: Status, outputs: Sequence[str]) -> None:
    from crawler.store.queries import snapshot

    with snapshot(cluster.store_of(run), run.id) as taken:
        for output in outputs:
            if not (status.succeeded or status.items) and (os.path.isfile(output) or os.path.isdir(output)):
                say(f"Left {output} as it was, since no page succeeded.")
                continue
            say_written(*export_run(output, taken, run.config.options.content), output)


def say_written(number: int, noun: str, output: str) -> None:
    say(f"Wrote {count(number, noun)} to {'standard output' if output == '-' else output}")
