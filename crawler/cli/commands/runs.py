import json

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stdout
from crawler.runtime.cluster import Cluster
from crawler.service.queries import results


@flags.crawl_name
@flags.as_json
@reader_flags
def runs(cluster: Cluster, name: str, as_json: bool) -> None:
    rows = [
        vars(run) | {"started_at": run.started_at.isoformat(timespec="seconds")}
        for run in results.runs(cluster, name)
    ]
    lines = (
        f"run {row['run']}\t{row['started_at']}\t{'complete' if row['complete'] else 'incomplete'}\t"
        f"{'archived' if row['archive'] else 'no archive'}\t{row['items']:,} items"
        for row in rows
    )
    print_stdout(json.dumps(rows) if as_json else "\n".join(lines))
