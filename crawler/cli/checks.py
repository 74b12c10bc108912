"""Whether a run's results are good enough, and the exit code that says so."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawler.cli.exit_codes import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_THRESHOLD_MISSED
from crawler.cli.output import print_stderr
from crawler.cluster.cluster import Cluster
from crawler.cluster.run_health import read_health
from crawler.frontier.redis import runs
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.health.verdict import Health
from crawler.model.record import StoreError
from crawler.wording import pluralize


@dataclass(frozen=True)
class Checks:
    """The flags --min-items, --max-failed and --strict."""

    min_items: int | None = None
    max_failed: int | None = None
    strict: bool = False
    # What an audit has found, which --max-failed counts with the failed requests.
    missing_anchors: int = 0
    malformed_links: int = 0

    def health_of(self, cluster: Cluster, run: Run, status: Status) -> Health | None:
        """Under --strict, a missed check makes the run unhealthy, and an unreadable store is an error."""
        try:
            return read_health(cluster, run, status, self._missed(status) if self.strict else ())
        except StoreError:
            if self.strict:
                raise
            return None

    def rejects(self, health: Health | None) -> bool:
        return self.strict and health is not None and not health.is_healthy

    def exit_code(self, status: Status | None) -> int:
        """The exit code of a run that was not rejected. The cause of a bad one is printed."""
        if status and status.stop_reason:
            print_stderr(f"error: {status.stop_reason}")
            return EXIT_FAILED
        if not status or status.state != "finished":
            return EXIT_INTERRUPTED
        if not status.succeeded:
            print_stderr("error: no page succeeded")
            return EXIT_FAILED
        if missed := self._missed(status):
            print_stderr(f"error: {missed[0]}")
            return EXIT_THRESHOLD_MISSED
        return 0

    def _missed(self, status: Status) -> list[str]:
        missed = []
        if self.min_items is not None and status.items < self.min_items:
            missed.append(f"{pluralize(status.items, 'item')} is fewer than --min-items {self.min_items}")
        bad_links = {"missing anchor": self.missing_anchors, "malformed link": self.malformed_links}
        if self.max_failed is not None and status.failed + sum(bad_links.values()) > self.max_failed:
            counts = [pluralize(count, noun) for noun, count in bad_links.items() if count]
            failed = " and ".join([pluralize(status.failed, "failed page"), *counts])
            missed.append(f"{failed} is more than --max-failed {self.max_failed}")
        return missed


def reject(cluster: Cluster, run: Run, outputs: Sequence[str] = ()) -> int:
    """Give up on an unhealthy run, so that the next `crawlery run` starts afresh. Returns the exit code."""
    runs.mark_delivered(cluster.redis, run, abandon=True)
    unwritten = f", so nothing was written to {', '.join(outputs)}" if outputs else ""
    print_stderr(
        f"error: run {run.number} is not healthy{unwritten} (--strict). "
        "The next `crawlery run` starts afresh."
    )
    return EXIT_THRESHOLD_MISSED
