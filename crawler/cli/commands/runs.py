import json
from datetime import UTC, datetime

from crawler.archive import storage
from crawler.cli.flags import AsJson, CrawlName
from crawler.cli.output import print_stdout
from crawler.cluster.settings import Settings
from crawler.cluster.stored import stored_run
from crawler.store import queries


def runs(settings: Settings, name: CrawlName, as_json: AsJson = False) -> None:
    with stored_run(settings, name) as stored:
        rows = [
            {
                "run": run.number,
                "started_at": datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds"),
                "complete": run.complete,
                "archive": storage.setup_of(stored.store, run.id) is not None,
                "items": queries.item_count(stored.store, run.id),
            }
            for run in stored.store.runs(name)
        ]
    lines = (
        f"run {row['run']}\t{row['started_at']}\t{'complete' if row['complete'] else 'incomplete'}\t"
        f"{'archived' if row['archive'] else 'no archive'}\t{row['items']:,} items"
        for row in rows
    )
    print_stdout(json.dumps(rows) if as_json else "\n".join(lines))
