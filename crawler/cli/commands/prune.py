from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service import pruning as service
from crawler.wording import pluralize


@flags.crawl_name
@option(
    "--keep",
    type=int,
    metavar="N",
    help="Keep the N latest runs, the published one, and any that the latest has kept items of.",
)
@option("--run", type=int, multiple=True, metavar="N", help="Drop this run. May be repeated.")
@reader_flags
def prune(cluster: Cluster, name: str, **given: Any) -> None:
    dropped, kept = service.prune(cluster, name, **given)
    print_stderr(f"Dropped {pluralize(dropped, 'run')} of {name}, and kept {kept:,}.")
