from dataclasses import asdict
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import check_flags, cluster_flags, crawl_options, worker_flags
from crawler.cli.local_crawl import run_in_terminal
from crawler.runtime.cluster import Cluster
from crawler.runtime.settings import WorkerOptions
from crawler.service.definition import Checks, Definition


@flags.targets
@flags.outputs
@flags.mirror
@flags.seed_files
@flags.start_arguments
@flags.new_crawl_name
@flags.new_run
@option("--serial", is_flag=True, help="One page at a time in this process, for a debugger.")
@flags.notify
@flags.notify_on
@flags.ignored_fields
@flags.webhook_secret
@check_flags
@crawl_options
@worker_flags
@cluster_flags
def run(
    cluster: Cluster,
    workers: WorkerOptions,
    checks: Checks,
    options: dict[str, Any],
    new_run: bool,
    serial: bool,
    **given: Any,
) -> int:
    """The targets are URLs, and at most one .py spider, .toml spec or scrapy:NAME."""
    definition = Definition.of(**given, **options, **asdict(checks))
    return run_in_terminal(cluster, definition, workers, new_run=new_run, serial=serial)
