from typing import Annotated

from typer import Option

from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr
from crawler.cluster.settings import Settings
from crawler.cluster.stored import run_numbered, stored_run
from crawler.errors import CrawleryError, UsageError
from crawler.health.history import health_of
from crawler.wording import pluralize


def prune(
    settings: Settings,
    name: CrawlName,
    keep: Annotated[int | None, Option(metavar="N", min=1, help="Keep the N latest runs.")] = None,
    run: Annotated[list[int] | None, Option(metavar="N", help="Drop this run. May be repeated.")] = None,
) -> None:
    if (keep is None) == (not run):
        raise UsageError("say which runs to drop, with either --keep N or --run N")
    with stored_run(settings, name) as current:
        all_runs = current.store.runs(name)
        if keep:
            # The result store may hold later runs than the one in Redis, and the one in Redis must stay.
            to_drop = [old.id for old in all_runs[:-keep] if old.id != current.id]
        else:
            to_drop = [run_numbered(all_runs, name, number).id for number in sorted(set(run or ()))]
        if current.id in to_drop:
            raise CrawleryError(
                f'run {current.number} is the latest of "{name}"; '
                f"`{settings.command('delete', name)}` removes them all"
            )
        # The latest run's verdict keeps the figures of the last healthy run, which may be dropped here.
        health_of(current.store, current.id, current.status)
        for run_id in to_drop:
            current.store.delete_run(run_id)
    kept = len(all_runs) - len(to_drop)
    print_stderr(f"Dropped {pluralize(len(to_drop), 'run')} of {name}, and kept {kept:,}.")
