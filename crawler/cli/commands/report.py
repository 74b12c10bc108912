from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import export as service


@flags.crawl_name
@option(
    "--output", "-o", default="report.html", metavar="FILE", help="The .html file to replace; - is stdout."
)
@flags.run_number
@reader_flags
def report(cluster: Cluster, name: str, output: str, run: int | None) -> None:
    number = service.report(cluster, name, output, run=run)
    print_stderr(
        f"Wrote the report of {name}, run {number}, to {'standard output' if output == '-' else output}"
    )
