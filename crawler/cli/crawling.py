"""The commands that start a crawl."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from crawler.cli.flags import Arguments, start_arguments, with_shared_flags
from crawler.cli.terminal import Interrupts, count, say, show
from crawler.cluster.settings import Pool, Settings

Targets = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="TARGET...", help="URLs, and at most one .py spider or .toml spec.", show_default=False
    ),
]
Seeds = Annotated[
    list[str] | None, typer.Option("--seeds", metavar="FILE", help="A text or CSV file of URLs; - is stdin.")
]
CrawlName = Annotated[
    str | None,
    typer.Option("--name", metavar="NAME", help="The crawl's name. Default: made from the targets."),
]
NewRun = Annotated[bool, typer.Option("--new-run", help="Start over. Earlier runs keep their results.")]
Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Replace this file with the items: .jsonl, .json, .csv (each may add .gz), .parquet, .sqlite, "
        ".warc.gz (with --archive), a folder/ for each page's content, or - for stdout. May be repeated.",
    ),
]
MinItems = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Exit with 3 if there are fewer items.")
]
MaxFailed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Exit with 3 if more pages failed.")]


@with_shared_flags
def run(
    flags: dict[str, Any],
    pool: Pool,
    settings: Settings,
    targets: Targets = None,
    output: Outputs = None,
    seeds: Seeds = None,
    arg: Arguments = None,
    name: CrawlName = None,
    new_run: NewRun = False,
    serial: Annotated[
        bool, typer.Option("--serial", help="One page at a time in this process, for a debugger.")
    ] = False,
    min_items: MinItems = None,
    max_failed: MaxFailed = None,
) -> None:
    """Crawl with workers on this machine, and write the items. Run it again to carry on."""
    from crawler.cli.running import Wanted, run_crawl
    from crawler.cluster.plan import make_plan

    plan = make_plan(targets or (), flags, seed_files=seeds or (), arguments=start_arguments(arg), name=name)
    wanted = Wanted(output or (), min_items, max_failed)
    raise typer.Exit(run_crawl(plan, settings, pool, wanted, new_run=new_run, serial=serial))


@with_shared_flags
def seed(
    flags: dict[str, Any],
    settings: Settings,
    targets: Targets = None,
    seeds: Seeds = None,
    arg: Arguments = None,
    name: CrawlName = None,
    new_run: NewRun = False,
) -> None:
    """Add seeds to a crawl for workers to pick up, print its name, and return."""
    from crawler.cli.summary import say_warnings
    from crawler.cluster import control
    from crawler.cluster.cluster import Cluster
    from crawler.cluster.plan import make_plan

    Interrupts()
    plan = make_plan(targets or (), flags, seed_files=seeds or (), arguments=start_arguments(arg), name=name)
    with Cluster(settings, create=True) as cluster:
        say_warnings(cluster.warnings)
        crawl = control.open_run(cluster, plan, new_run=new_run, drives=False)
        given = added = 0
        for in_batch, new in control.seed(cluster, crawl, plan):
            given, added = given + in_batch, added + new
        say_warnings(plan.problems)
        known = f" ({given - added:,} seen before or past a limit)" if added < given else ""
        say(f"Added {count(added, 'seed')} to {crawl.name}, run {crawl.number}{known}.")
        if crawl.state == "stopped":
            say(f"The crawl is stopped; `{settings.command('resume', crawl.name)}` carries on.")
        elif not cluster.status(crawl, hosts=0).workers:
            say(f"No workers are running; start some with `{settings.command('worker')}`.")
        elif not control.workers_reach_store(cluster, crawl):
            say(
                "warning: no worker can reach the result store, so fetching will soon hold; "
                f"keep `{settings.command('wait', crawl.name)}` running here, "
                "or seed with a PostgreSQL --store"
            )
        show(crawl.name)


@with_shared_flags
def demo(
    pool: Pool,
    output: Outputs = None,
    serve: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Only serve the sample site, on this port."),
    ] = None,
) -> None:
    """Crawl a bundled sample site through real workers. It needs no internet, and keeps nothing."""
    import signal

    from crawler.demo.server import demo_site

    with demo_site(serve or 0) as origin:
        if serve is not None:
            Interrupts()
            say("Serving the sample site until Ctrl-C, at:")
            print(origin, flush=True)
            signal.pause()
        from crawler.cli.running import Wanted, run_crawl
        from crawler.cluster.plan import make_plan

        say(f"Serving the sample site at {origin}")
        plan = make_plan([origin], {"rate": 20.0}, name="demo")
        with tempfile.TemporaryDirectory(prefix="crawlery-") as state:
            code = run_crawl(plan, Settings(Path(state)), pool, Wanted(output or ()), is_kept=False)
    say("Now a site of your own: crawlery run https://YOUR-SITE -o pages.jsonl")
    raise typer.Exit(code)
