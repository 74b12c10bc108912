from crawler.cli import flags
from crawler.cli.flag_groups import cluster_flags
from crawler.cli.output import print_stderr
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.service.commands import steering
from crawler.wording import format_counts, pluralize


@flags.crawl_name
@flags.failure_reason
@flags.host
@cluster_flags
def retry(cluster: Cluster, name: str, reason: str | None, host: str | None) -> None:
    retried = steering.retry(cluster, name, reason=reason, host=host)
    queued, status, settings = retried.queued_requests, retried.status, cluster.settings
    print_stderr(
        f"Queued {pluralize(queued, 'skipped request' if reason == Reason.TRAP else 'failed request')} again."
    )
    if not queued and status.failed:
        print_stderr(f"None matched. Its failures: {format_counts(status.reasons['failed'])}")
    is_stopped = status.state == "stopped"
    if queued and (is_stopped or not status.workers):
        command = settings.command("resume", name) if is_stopped else settings.command("worker")
        print_stderr(f"They are fetched by the crawl's `crawlery run` command, or after `{command}`.")
