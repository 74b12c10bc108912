from typing import Annotated

from typer import Option

from crawler.cli.flags import CrawlName, Host
from crawler.cli.output import print_stderr, print_warnings
from crawler.cluster import control, shedding
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.errors import UsageError
from crawler.frontier.redis.runs import has_host
from crawler.options import validate_options
from crawler.wording import pluralize


def tune(
    settings: Settings,
    name: CrawlName,
    rate: Annotated[float | None, Option(metavar="PER_SECOND", help="The new rate; 0 lifts it.")] = None,
    host_concurrency: Annotated[int | None, Option(metavar="N", help="The new connection limit.")] = None,
    max_pages: Annotated[int | None, Option(metavar="N", help="The new page budget.")] = None,
    host: Host = None,
    pause: Annotated[
        bool | None, Option("--pause/--unpause", help="Hold the host's queue, or let it go on.")
    ] = None,
    drop: Annotated[
        bool | None, Option("--drop/--undrop", help="Skip the host's requests, or stop skipping them.")
    ] = None,
    drop_matching: Annotated[
        str | None, Option(metavar="REGEX", help="Skip the queued requests in whose URLs this is found.")
    ] = None,
) -> None:
    given = {"rate": rate, "host_concurrency": host_concurrency, "max_pages": max_pages}
    flags = validate_options({key: value for key, value in given.items() if value is not None})
    pattern = None if drop_matching is None else shedding.compile_pattern(drop_matching)
    has_settings = bool(flags) or pause is not None or drop is not None
    if not has_settings and not pattern:
        raise UsageError("give something to change, such as --rate 2, or --host HOST --pause")
    if not host and (pause is not None or drop is not None):
        stop_command = settings.command("stop", name)
        raise UsageError(f"--pause and --drop need --host HOST; for the whole crawl, use `{stop_command}`")
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        host = host and control.spelled_host(host)
        if host and not has_host(cluster.redis, run, host):
            advice = "; this holds if one comes" if has_settings else ""
            print_warnings(f"{name} has had no request for {host} yet{advice}")
        if pattern:
            skipped = shedding.drop_matching(cluster, run, pattern, host)
            print_stderr(f"Skipped {pluralize(skipped, 'queued request')} of {name}.")
        if not has_settings:
            return
        if host:
            control.tune_host(cluster, run, host, flags, paused=pause, dropped=drop)
        else:
            control.tune(cluster, run, flags)
    print_stderr(f"Tuned {name} for {host}." if host else f"Tuned {name}.")
