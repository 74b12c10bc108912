from typing import Any

from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.cluster.status_text import waiting_for


def resume(flags: dict[str, Any], settings: Settings, name: CrawlName) -> None:
    with Cluster(settings) as cluster:
        status = cluster.status(control.resume(cluster, cluster.find(name), flags))
    if status.state == "running":
        print_stderr(
            "; ".join([f"Resumed {name} with {status.queued:,} queued", *waiting_for(status, settings)])
        )
    elif status.queued:
        print_stderr(f"{name} has spent its budget; give a higher --max-pages or --max-time.")
    else:
        print_stderr(f"{name} has finished, and has nothing left to fetch.")
