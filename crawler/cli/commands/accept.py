from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr, print_written
from crawler.runtime.cluster import Cluster
from crawler.service.commands import accept as service
from crawler.wording import pluralize


@flags.crawl_name
@flags.run_number
@reader_flags
def accept(cluster: Cluster, name: str, run: int | None) -> None:
    accepted = service.accept(cluster, name, run=run)
    health = accepted.health
    if accepted.was_published:
        print_stderr(f"Run {health.run} of {name} is already healthy and published.")
    elif health.is_trial:
        print_stderr(
            f"Accepted run {health.run} of {name}. It is a trial, so only a second `accept` publishes it."
        )
    else:
        items = pluralize(health.figures.items, "item")
        print_stderr(
            f"Accepted and published run {health.run} of {name}. Later runs are compared with its {items}."
        )
        if health.trial_of:
            undo = cluster.settings.command("accept", name, "--run", str(health.trial_of))
            print_stderr(f"It was a trial. To go back to the fuller run: {undo}")
    for number in accepted.withdrawn:
        print_stderr(f"Run {number} is no longer published, and counts as a trial.")
    if health.warnings and not accepted.was_published:
        print_stderr("\n  ".join(["Its warnings were:", *(warning.message for warning in health.warnings)]))
    for written in accepted.written:
        print_written(written)
    if not (accepted.written or accepted.was_published or health.is_trial):
        print_stderr(f"To save its items: {cluster.settings.command('export', name)} -o FILE")
