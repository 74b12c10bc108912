from typing import Any

from crawler.cli import flags
from crawler.cli.flag_groups import changed_options, cluster_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import steering


@flags.crawl_name
@changed_options
@cluster_flags
def resume(cluster: Cluster, name: str, options: dict[str, Any]) -> None:
    """It does not read $CRAWLERY_AUTH or the other variables with secrets, which may be another site's."""
    status = steering.resume(cluster, name, **options)
    if status.state == "running":
        print_stderr("; ".join([f"Resumed {name} with {status.queued:,} queued", *status.waiting_for]))
    elif status.queued:
        print_stderr(f"{name} has spent its budget; give a higher --max-pages or --max-time.")
    else:
        print_stderr(f"{name} has finished, and has nothing left to fetch.")
