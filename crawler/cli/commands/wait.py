import typer

from crawler.cli.exit_codes import EXIT_INTERRUPTED, check_results
from crawler.cli.flag_groups import with_flag_groups
from crawler.cli.flags import CrawlName, MaxFailed, MinItems
from crawler.cli.interrupts import handle_interrupts
from crawler.cli.progress import progress_display
from crawler.cli.summary import print_summary
from crawler.cluster.cluster import Cluster
from crawler.cluster.runner import RunWatcher
from crawler.cluster.settings import Settings


@with_flag_groups
def wait(
    settings: Settings, name: CrawlName, min_items: MinItems = None, max_failed: MaxFailed = None
) -> None:
    handle_interrupts()
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        with progress_display(settings) as update:
            for status in RunWatcher(cluster, run).poll_until_ended():
                update(status)
        print_summary(cluster, run, status)
    if status.state != "finished":
        raise typer.Exit(EXIT_INTERRUPTED)
    raise typer.Exit(check_results(status, min_items, max_failed))
