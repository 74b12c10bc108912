from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import accept as service


@flags.crawl_name
@reader_flags
def accept(cluster: Cluster, name: str) -> None:
    before = service.accept(cluster, name)
    if before.is_healthy:
        print_stderr(f"Run {before.run} of {name} is already the healthy one.")
        return
    print_stderr(f"Accepted run {before.run} of {name}. Later runs are compared with it. Its warnings were:")
    for warning in before.warnings:
        print_stderr(f"  {warning.message}")
    print_stderr(f"To save its items: {cluster.settings.command('export', name)} -o FILE")
