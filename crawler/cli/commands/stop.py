from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.wording import pluralize


def stop(settings: Settings, name: CrawlName) -> None:
    with Cluster(settings) as cluster:
        run = cluster.find(name)
        if run.state == "finished":
            print_stderr(f"{name} has already finished.")
            return
        revoked = control.stop(cluster, run)
        status = cluster.status(run, hosts=0)
    print_stderr(
        f"Stopped {name}: {pluralize(revoked, 'task')} revoked, {status.in_flight:,} in flight, "
        f"{status.queued:,} queued. `{settings.command('resume', name)}` carries on."
    )
