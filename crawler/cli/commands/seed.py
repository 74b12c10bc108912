from typing import Any

from crawler.cli.flags import NewCrawlName, NewRun, SeedFiles, StartArguments, Targets, parse_arg_flags
from crawler.cli.output import print_stderr, print_stdout, print_warnings
from crawler.cluster import control
from crawler.cluster.cluster import Cluster
from crawler.cluster.plan import make_plan
from crawler.cluster.settings import Settings
from crawler.spiders.spider import unused_options
from crawler.wording import pluralize


def seed(
    flags: dict[str, Any],
    settings: Settings,
    targets: Targets = None,
    seeds: SeedFiles = None,
    arg: StartArguments = None,
    name: NewCrawlName = None,
    new_run: NewRun = False,
) -> None:
    plan = make_plan(targets or (), flags, seed_files=seeds or (), arguments=parse_arg_flags(arg), name=name)
    with Cluster(settings, create=True) as cluster:
        print_warnings(*cluster.warnings)
        run = control.open_run(cluster, plan, new_run=new_run, is_run_command=False)
        print_warnings(*unused_options(run.config.spider, run.config.options))
        given = added = 0
        for given_in_batch, added_in_batch in control.seed(cluster, run, plan):
            given, added = given + given_in_batch, added + added_in_batch
        print_warnings(*plan.problems)
        not_added = f" ({given - added:,} seen before or past a limit)" if added < given else ""
        print_stderr(f"Added {pluralize(added, 'seed')} to {run.name}, run {run.number}{not_added}.")
        if run.state == "stopped":
            print_stderr(f"The crawl is stopped; `{settings.command('resume', run.name)}` carries on.")
        elif not cluster.status(run, hosts=0).workers:
            print_stderr(f"No workers are running; start some with `{settings.command('worker')}`.")
        elif not control.workers_reach_store(cluster, run):
            print_warnings(
                "no worker can reach the result store, so fetching will soon pause; "
                f"keep `{settings.command('wait', run.name)}` running here, or seed with a PostgreSQL --store"
            )
        print_stdout(run.name)
