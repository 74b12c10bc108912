from dataclasses import asdict
from typing import Any

from crawler.cli import flags
from crawler.cli.flag_groups import check_flags, cluster_flags, crawl_options
from crawler.cli.output import print_stderr, print_stdout
from crawler.runtime.cluster import Cluster
from crawler.service.commands import seed as service
from crawler.service.definition import Checks, Definition
from crawler.wording import pluralize


@flags.targets
@flags.outputs
@flags.seed_files
@flags.start_arguments
@flags.new_crawl_name
@flags.new_run
@flags.notify
@flags.notify_on
@flags.ignored_fields
@flags.webhook_secret
@check_flags
@crawl_options
@cluster_flags
def seed(cluster: Cluster, checks: Checks, options: dict[str, Any], new_run: bool, **given: Any) -> None:
    """The targets are URLs, and at most one .py spider, .toml spec or scrapy:NAME.

    Workers write the outputs. With -o or --notify, this command becomes the crawl's definition;
    -o none gives it no output.
    """
    seeded = service.seed(cluster, Definition.of(**given, **options, **asdict(checks)), new_run=new_run)
    refused = seeded.given - seeded.added
    not_added = f" ({refused:,} seen before or past a limit)" if refused else ""
    print_stderr(f"Added {pluralize(seeded.added, 'seed')} to {seeded.name}, run {seeded.run}{not_added}.")
    if refused and seeded.has_reopened:
        print_stderr("The run had finished, so only the new seeds are fetched. --new-run fetches all again.")
    if seeded.has_reopened and seeded.is_budget_spent:
        print_stderr("The run has spent its budget; give a higher --max-pages or --max-time, or --new-run.")
    if seeded.is_stopped:
        print_stderr(f"The crawl is stopped; `{cluster.settings.command('resume', seeded.name)}` carries on.")
    elif not seeded.workers:
        print_stderr(f"No workers are running; start some with `{cluster.settings.command('worker')}`.")
    print_stdout(seeded.name)
