from crawler.cli.flags import CrawlName, FailureReason, Host
from crawler.cli.output import print_stderr
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.reasons import Reason
from crawler.wording import format_counts, pluralize


def retry(settings: Settings, name: CrawlName, reason: FailureReason = None, host: Host = None) -> None:
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        queued = control.retry(cluster, run, reason, host)
        status = cluster.status(run, hosts=0)
    print_stderr(
        f"Queued {pluralize(queued, 'skipped request' if reason == Reason.TRAP else 'failed request')} again."
    )
    if not queued and status.failed:
        print_stderr(f"None matched. Its failures: {format_counts(status.reasons['failed'])}")
    is_stopped = status.state == "stopped"
    if queued and (is_stopped or not status.workers):
        command = settings.command("resume", name) if is_stopped else settings.command("worker")
        print_stderr(f"They are fetched by the crawl's `crawlery run` command, or after `{command}`.")
