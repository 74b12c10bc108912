from crawler.cli.flags import CrawlName, MaxFailed, MinItems
from crawler.cli.progress import progress_display
from crawler.cli.summary import exit_code, print_summary
from crawler.cluster.cluster import Cluster
from crawler.cluster.runner import RunWatcher
from crawler.cluster.settings import Settings


def wait(
    settings: Settings, name: CrawlName, min_items: MinItems = None, max_failed: MaxFailed = None
) -> int:
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        with progress_display(settings) as update:
            for status in RunWatcher(cluster, run).poll_until_ended():
                update(status)
        print_summary(cluster, run, status)
    return exit_code(status, min_items, max_failed)
