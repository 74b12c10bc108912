import json
from collections.abc import Sequence
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr, print_stdout
from crawler.cli.summary import format_change_totals
from crawler.runtime.cluster import Cluster
from crawler.service.change_wording import fields_text, key_text
from crawler.service.queries import changes as service


@flags.crawl_name
@flags.as_json
@flags.key_fields
@option(
    "--ignore",
    multiple=True,
    metavar="FIELD",
    help="A difference in this field is no change. May be repeated. Default: the crawl's own --ignore.",
)
@option(
    "--from",
    "from_run",
    type=int,
    metavar="N",
    help="The older run. Default: the one that was published before --to.",
)
@option("--to", "to_run", type=int, metavar="N", help="The newer run. Default: the published one.")
@reader_flags
def changes(cluster: Cluster, name: str, as_json: bool, **given: Any) -> None:
    found = service.changes(cluster, name, **given)
    for change in found:
        print_stdout(change_line(change, found.keys, as_json))
    totals = format_change_totals(found.totals, found.unchecked)
    print_stderr(f"From run {found.from_run} to run {found.to_run}: {totals}")


def change_line(change: service.Change, keys: Sequence[str], as_json: bool) -> str:
    if as_json:
        return json.dumps(vars(change))
    return "\t".join(filter(None, [change.change, change.url, key_text(change, keys), fields_text(change)]))
