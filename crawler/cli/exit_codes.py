"""The exit codes, and the rule that chooses one for a finished crawl."""

from typing import TYPE_CHECKING

from crawler.cli.output import print_stderr
from crawler.wording import pluralize

if TYPE_CHECKING:
    from crawler.frontier.redis.status import Status

EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_THRESHOLD_MISSED = 3
EXIT_INTERRUPTED = 130


def check_results(status: "Status", min_items: int | None = None, max_failed: int | None = None) -> int:
    """Return a finished crawl's exit code, and print the cause if it is not 0."""
    if not status.succeeded:
        print_stderr("error: no page succeeded")
        return EXIT_FAILED
    if min_items is not None and status.items < min_items:
        print_stderr(f"error: {pluralize(status.items, 'item')} is fewer than --min-items {min_items}")
        return EXIT_THRESHOLD_MISSED
    if max_failed is not None and status.failed > max_failed:
        failed = pluralize(status.failed, "failed page")
        print_stderr(f"error: {failed} is more than --max-failed {max_failed}")
        return EXIT_THRESHOLD_MISSED
    return 0
