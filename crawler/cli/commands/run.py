from typing import Annotated, Any

import typer

from crawler.cli.flag_groups import with_flag_groups
from crawler.cli.flags import (
    MaxFailed,
    MinItems,
    NewCrawlName,
    NewRun,
    Outputs,
    SeedFiles,
    StartArguments,
    Targets,
    parse_arg_flags,
)
from crawler.cli.local_crawl import run_crawl
from crawler.cluster.plan import make_plan
from crawler.cluster.settings import Settings, WorkerOptions


@with_flag_groups
def run(
    flags: dict[str, Any],
    pool: WorkerOptions,
    settings: Settings,
    targets: Targets = None,
    output: Outputs = None,
    seeds: SeedFiles = None,
    arg: StartArguments = None,
    name: NewCrawlName = None,
    new_run: NewRun = False,
    serial: Annotated[
        bool, typer.Option("--serial", help="One page at a time in this process, for a debugger.")
    ] = False,
    min_items: MinItems = None,
    max_failed: MaxFailed = None,
) -> None:
    plan = make_plan(targets or (), flags, seed_files=seeds or (), arguments=parse_arg_flags(arg), name=name)
    code = run_crawl(
        plan,
        settings,
        pool,
        output or (),
        min_items=min_items,
        max_failed=max_failed,
        new_run=new_run,
        serial=serial,
    )
    raise typer.Exit(code)
