from typing import Annotated, Any

from typer import Option

from crawler.cli.checks import Checks
from crawler.cli.flags import (
    MaxFailed,
    MinItems,
    Mirror,
    NewCrawlName,
    NewRun,
    Outputs,
    SeedFiles,
    StartArguments,
    Strict,
    Targets,
    parse_arg_flags,
)
from crawler.cli.local_crawl import run_crawl
from crawler.cluster.plan import make_plan
from crawler.cluster.settings import Settings, WorkerOptions


def run(
    flags: dict[str, Any],
    worker_options: WorkerOptions,
    settings: Settings,
    targets: Targets = None,
    output: Outputs = None,
    mirror: Mirror = None,
    seeds: SeedFiles = None,
    arg: StartArguments = None,
    name: NewCrawlName = None,
    new_run: NewRun = False,
    serial: Annotated[
        bool, Option("--serial", help="One page at a time in this process, for a debugger.")
    ] = False,
    min_items: MinItems = None,
    max_failed: MaxFailed = None,
    strict: Strict = False,
) -> int:
    if mirror:
        flags = flags | {"assets": True}
    plan = make_plan(targets or (), flags, seed_files=seeds or (), arguments=parse_arg_flags(arg), name=name)
    checks = Checks(min_items, max_failed, strict)
    return run_crawl(
        plan, settings, worker_options, output or (), checks, new_run=new_run, serial=serial, mirror=mirror
    )
