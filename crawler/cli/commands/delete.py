from crawler.cli import flags
from crawler.cli.flag_groups import cluster_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import steering


@flags.crawl_name
@cluster_flags
def delete(cluster: Cluster, name: str) -> None:
    steering.delete(cluster, name)
    print_stderr(f"Deleted {name}.")
