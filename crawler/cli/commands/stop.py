from crawler.cli import flags
from crawler.cli.flag_groups import cluster_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import steering
from crawler.wording import pluralize


@flags.crawl_name
@cluster_flags
def stop(cluster: Cluster, name: str) -> None:
    stopped = steering.stop(cluster, name)
    if (status := stopped.status).state != "stopped":
        print_stderr(f"{name} has already finished.")
        return
    print_stderr(
        f"Stopped {name}: {pluralize(stopped.revoked_tasks, 'task')} revoked, "
        f"{status.in_flight:,} in flight, "
        f"{status.queued:,} queued. `{cluster.settings.command('resume', name)}` carries on."
    )
