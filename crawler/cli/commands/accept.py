from crawler.cli.flags import CrawlName
from crawler.cli.output import print_stderr
from crawler.cluster.settings import Settings
from crawler.cluster.stored import stored_run
from crawler.errors import CrawleryError
from crawler.health import history


def accept(settings: Settings, name: CrawlName) -> None:
    with stored_run(settings, name) as stored:
        before = history.accept(stored.store, stored.id, stored.status)
    if not before:
        raise CrawleryError(
            f'run {stored.number} of "{name}" has not finished, so it cannot be accepted yet; '
            f"`{settings.command('status', name)}` shows how far it is"
        )
    if before.is_healthy:
        print_stderr(f"Run {stored.number} of {name} is already the healthy one.")
        return
    print_stderr(
        f"Accepted run {stored.number} of {name}. Later runs are compared with it. Its warnings were:"
    )
    for warning in before.warnings:
        print_stderr(f"  {warning.message}")
    print_stderr(f"To save its items: {settings.command('export', name)} -o FILE")
