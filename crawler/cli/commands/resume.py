from typing import Any

from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr, print_warnings
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.cluster.status_text import waiting_for
from crawler.spiders.spider import unused_options


def resume(changed_flags: dict[str, Any], settings: Settings, name: CrawlName) -> None:
    """It does not read $CRAWLERY_AUTH, $CRAWLERY_HEADER or $CRAWLERY_PROXY, which may be another site's."""
    with Cluster(settings) as cluster:
        run = control.resume(cluster, cluster.find(name), changed_flags)
        status = cluster.status(run)
    print_warnings(*unused_options(run.config.spider, run.config.options))
    if status.state == "running":
        print_stderr(
            "; ".join([f"Resumed {name} with {status.queued:,} queued", *waiting_for(status, settings)])
        )
    elif status.queued:
        print_stderr(f"{name} has spent its budget; give a higher --max-pages or --max-time.")
    else:
        print_stderr(f"{name} has finished, and has nothing left to fetch.")
