from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr
from crawler.runtime.cluster import Cluster
from crawler.service.commands import tune as service
from crawler.wording import pluralize


@flags.crawl_name
@option("--rate", type=float, metavar="PER_SECOND", help="The new rate; 0 lifts it.")
@option("--host-concurrency", type=int, metavar="N", help="The new connection limit.")
@option("--max-pages", type=int, metavar="N", help="The new page budget.")
@flags.host
@option("--pause/--unpause", default=None, help="Hold the host's queue, or let it go on.")
@option("--drop/--undrop", default=None, help="Skip the host's requests, or stop skipping them.")
@option("--drop-matching", metavar="REGEX", help="Skip the queued requests in whose URLs this is found.")
@reader_flags
def tune(cluster: Cluster, name: str, host: str | None, drop_matching: str | None, **changes: Any) -> None:
    skipped = service.tune(cluster, name, host=host, drop_matching=drop_matching, **changes)
    if drop_matching is not None:
        print_stderr(f"Skipped {pluralize(skipped, 'queued request')} of {name}.")
    if any(value is not None for value in changes.values()):
        print_stderr(f"Tuned {name} for {host}." if host else f"Tuned {name}.")
