from click import option

from crawler.cli import flags
from crawler.cli.exit_codes import EXIT_INTERRUPTED
from crawler.cli.flag_groups import check_flags, reader_flags
from crawler.cli.local_crawl import Terminal
from crawler.runtime.cluster import Cluster
from crawler.service.commands import wait as service
from crawler.service.definition import Checks


@flags.crawl_name
@option(
    "--wait-timeout",
    type=float,
    metavar="SECONDS",
    help="Exit with 124 if the crawl is still running by then. It goes on.",
)
@check_flags
@reader_flags
def wait(cluster: Cluster, name: str, checks: Checks, wait_timeout: float | None) -> int:
    with Terminal(cluster.settings) as terminal:
        summary = service.wait(cluster, name, checks, terminal, wait_timeout)
    return 0 if summary.status.state == "finished" else EXIT_INTERRUPTED
