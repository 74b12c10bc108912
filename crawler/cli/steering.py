"""The commands that change a crawl's course, or wait for its end."""

from typing import Annotated, Any

import typer

from crawler.cli.crawling import MaxFailed, MinItems
from crawler.cli.flags import Name, with_shared_flags
from crawler.cli.terminal import EXIT_INTERRUPTED, Interrupts, by_reason, count, say
from crawler.cluster.settings import Settings
from crawler.errors import UsageError
from crawler.options import checked

Reason = Annotated[str | None, typer.Option(metavar="REASON", help="Only failures with this reason.")]
Host = Annotated[str | None, typer.Option("--host", metavar="HOST", help="Only this host.")]


@with_shared_flags
def wait(settings: Settings, name: Name, min_items: MinItems = None, max_failed: MaxFailed = None) -> None:
    """Show a crawl's progress until it has finished or is stopped."""
    from crawler.cli.progress import progress_display
    from crawler.cli.summary import exit_code, say_summary
    from crawler.cluster.cluster import Cluster
    from crawler.cluster.driver import Follower

    Interrupts()
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        with progress_display() as update:
            for last in Follower(cluster, run).until_it_ends():
                update(last)
        say_summary(cluster, run, last)
    raise typer.Exit(exit_code(last, min_items, max_failed) if last.state == "finished" else EXIT_INTERRUPTED)


@with_shared_flags
def stop(settings: Settings, name: Name) -> None:
    """Stop a crawl on every worker. Pages in flight finish, and waiting tasks are revoked."""
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster

    with Cluster(settings) as cluster:
        run = cluster.find(name)
        if run.state == "finished":
            return say(f"{name} has already finished.")
        revoked = control.stop(cluster, run)
        status = cluster.status(run, hosts=0)
    return say(
        f"Stopped {name}: {count(revoked, 'task')} revoked, {status.in_flight:,} in flight, "
        f"{status.queued:,} queued. `{settings.command('resume', name)}` carries on."
    )


@with_shared_flags
def resume(flags: dict[str, Any], settings: Settings, name: Name) -> None:
    """Let workers carry on with a crawl, with any options given here and with its spider as it is now."""
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster

    with Cluster(settings) as cluster:
        status = cluster.status(control.resume(cluster, cluster.find(name), flags))
    if status.state == "running":
        say("; ".join([f"Resumed {name} with {status.queued:,} queued", *status.waiting_for]))
    elif status.queued:
        say(f"{name} has spent its budget; give a higher --max-pages or --max-time.")
    else:
        say(f"{name} has finished, and has nothing left to fetch.")


@with_shared_flags
def retry(settings: Settings, name: Name, reason: Reason = None, host: Host = None) -> None:
    """Queue a crawl's failed requests again."""
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster

    with Cluster(settings) as cluster:
        run = cluster.find(name)
        queued = control.retry(cluster, run, reason, host)
        status = cluster.status(run, hosts=0)
    say(f"Queued {count(queued, 'failed request')} again.")
    if not queued and status.failed:
        say(f"None matched. Its failures: {by_reason(status.reasons['failed'])}")
    if queued and (status.state == "stopped" or not status.workers):
        other = settings.command("resume", name) if status.state == "stopped" else settings.command("worker")
        say(f"They are fetched by the crawl's `crawlery run` command, or after `{other}`.")


@with_shared_flags
def tune(
    settings: Settings,
    name: Name,
    rate: Annotated[
        float | None, typer.Option(metavar="PER_SECOND", help="The new rate; 0 lifts it.")
    ] = None,
    host_concurrency: Annotated[
        int | None, typer.Option(metavar="N", help="The new connection limit.")
    ] = None,
    max_pages: Annotated[int | None, typer.Option(metavar="N", help="The new page budget.")] = None,
    host: Host = None,
    pause: Annotated[
        bool | None, typer.Option("--pause/--unpause", help="Hold the host's queue, or let it go on.")
    ] = None,
    drop: Annotated[
        bool | None, typer.Option("--drop/--undrop", help="Skip the host's requests, or stop skipping them.")
    ] = None,
) -> None:
    """Change the rate, connections or page budget of a running crawl, or pause or drop a host."""
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster
    from crawler.frontier.runs import has_host

    given = {"rate": rate, "host_concurrency": host_concurrency, "max_pages": max_pages}
    flags = checked({key: value for key, value in given.items() if value is not None})
    if not flags and pause is None and drop is None:
        raise UsageError("give something to change, such as --rate 2, or --host HOST --pause")
    if not host and (pause is not None or drop is not None):
        stop = settings.command("stop", name)
        raise UsageError(f"--pause and --drop need --host HOST; for the whole crawl, use `{stop}`")
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        if host:
            host = control.tune_host(cluster, run, host, flags, paused=pause, dropped=drop)
            if not has_host(cluster.redis, run, host):
                say(f"warning: {name} has had no request for {host} yet; this holds if one comes")
        else:
            control.tune(cluster, run, flags)
    say(f"Tuned {name}{f' for {host}' if host else ''}.")


@with_shared_flags
def delete(settings: Settings, name: Name) -> None:
    """Remove a crawl: its frontier, and the results of all its runs."""
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster

    with Cluster(settings) as cluster:
        problem = control.delete(cluster, name)
    say(f"Deleted {name}.")
    if problem:
        say(f"warning: its results are still stored, since {problem}; delete it again where the store is")
