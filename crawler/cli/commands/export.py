from collections.abc import Sequence
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_written
from crawler.runtime.cluster import Cluster
from crawler.service.commands import export as service


@flags.crawl_name
@flags.outputs
@flags.mirror
@option("--pages", is_flag=True, help="The record of every request, not the items.")
@flags.published_run_number
@option("--follow", is_flag=True, help="Print the latest run's items as they are stored, until it has ended.")
@flags.webhook_secret
@reader_flags
def export(cluster: Cluster, name: str, output: Sequence[str], mirror: str | None, **given: Any) -> None:
    """An output that ends in .warc.gz gets the responses that --archive kept. --mirror needs them too."""
    for written in service.export(cluster, name, output or ([] if mirror else "-"), mirror=mirror, **given):
        print_written(written)
