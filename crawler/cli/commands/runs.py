import json

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stdout
from crawler.runtime.cluster import Cluster
from crawler.service.queries import results
from crawler.wording import pluralize


@flags.crawl_name
@flags.as_json
@reader_flags
def runs(cluster: Cluster, name: str, as_json: bool) -> None:
    found = results.runs(cluster, name)
    if as_json:
        print_stdout(json.dumps([vars(run) | {"started_at": _start_of(run)} for run in found]))
    else:
        print_stdout("\n".join(map(_line, found)))


def _start_of(run: results.RunFigures) -> str:
    return run.started_at.isoformat(timespec="seconds")


def _line(run: results.RunFigures) -> str:
    columns = [
        f"run {run.run}",
        _start_of(run),
        "complete" if run.complete else "incomplete",
        "archived" if run.archive else "no archive",
        pluralize(run.items, "item"),
        run.health or "not judged",
        "published" if run.published else "trial" if run.trial else "",
    ]
    return "\t".join(filter(None, columns))
