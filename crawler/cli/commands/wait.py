import math
import time
from typing import Annotated

from typer import Option

from crawler.cli.checks import Checks, reject
from crawler.cli.exit_codes import EXIT_TIMED_OUT
from crawler.cli.flags import CrawlName, MaxFailed, MinItems, Strict
from crawler.cli.output import print_stderr
from crawler.cli.progress import progress_display
from crawler.cli.summary import summarise
from crawler.cluster.cluster import Cluster
from crawler.cluster.runner import RunWatcher
from crawler.cluster.settings import Settings
from crawler.cluster.status_text import waiting_for
from crawler.errors import UsageError
from crawler.wording import one_line


def wait(
    settings: Settings,
    name: CrawlName,
    min_items: MinItems = None,
    max_failed: MaxFailed = None,
    strict: Strict = False,
    wait_timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Exit with 124 if the crawl is still running by then. It goes on."),
    ] = None,
) -> int:
    seconds = math.inf if wait_timeout is None else wait_timeout
    if math.isnan(seconds) or seconds < 0:
        raise UsageError(f"--wait-timeout is {seconds:g}, but must be a number of seconds, 0 or more")
    deadline, checks = time.monotonic() + seconds, Checks(min_items, max_failed, strict)
    with Cluster(settings) as cluster:
        cluster.redis.timeout = min(cluster.redis.timeout, seconds)
        run = cluster.find(name)
        with progress_display(settings) as update:
            for status in RunWatcher(cluster, run).poll_until_ended():
                update(status)
                if time.monotonic() >= deadline:
                    break
        if status.state == "running":
            problem = (
                f"{name} is still running after --wait-timeout {seconds:g}, with {status.queued:,} queued"
            )
            print_stderr("; ".join([f"error: {problem}", *map(one_line, waiting_for(status, settings))]))
            return EXIT_TIMED_OUT
        checks, health = summarise(cluster, run, status, checks)
        return reject(cluster, run) if checks.rejects(health) else checks.exit_code(status)
