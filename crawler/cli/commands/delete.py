from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr, print_warnings
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings


def delete(settings: Settings, name: CrawlName) -> None:
    with Cluster(settings) as cluster:
        problem = control.delete(cluster, name)
    print_stderr(f"Deleted {name}.")
    if problem:
        print_warnings(f"its results are still stored, since {problem}; delete it again where the store is")
