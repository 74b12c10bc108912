"""What is said when a crawl ends."""

from collections.abc import Iterable
from itertools import islice
from textwrap import indent
from typing import TYPE_CHECKING

from crawler.cli.terminal import EXIT_FAILED, EXIT_MISSED, by_reason, count, duration, say
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.frontier.runs import Run
from crawler.frontier.status import Status
from crawler.model.record import StoreError

if TYPE_CHECKING:
    from crawler.store.store import Store

_FIELD_SAMPLE = 2000
_EXAMPLES = 5
_HINTS = {
    "out_of_scope": "--allow-domain widens the scope",
    "robots": "the site's robots.txt forbids them",
    "noindex": "the pages ask not to be indexed, so they gave no items; --ignore-robots overrides that",
    "nofollow": "the pages ask that their links not be followed; --ignore-robots overrides that",
}


def say_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


def say_summary(cluster: Cluster, run: Run, status: Status) -> None:
    say(
        f"{'Finished' if status.state == 'finished' else 'Stopped'} {run.name} "
        f"in {duration(status.elapsed)}: {status.done:,} done, {status.failed:,} failed, "
        f"{status.skipped:,} skipped, {status.queued:,} queued, {count(status.items, 'item')}"
    )
    if status.budget_spent and status.queued:
        say("  The budget is spent; a higher --max-pages or --max-time continues this run.")
    if run.config.options.archive and (unchanged := status.statuses.get("304")):
        say(f"  Unchanged since an earlier run, so not downloaded: {unchanged:,}")
    withheld = {reason: n for reason, n in status.reasons["done"].items() if reason in _HINTS}
    _say_reasons("Held back", withheld)
    _say_reasons("Skipped", status.reasons["skipped"])
    _say_reasons("Failed", status.reasons["failed"])
    try:
        _say_from_store(cluster.store_of(run), cluster.settings, run, status)
    except StoreError:
        # The figures above stand without it, and whoever needs the store will report its trouble.
        return


def _say_reasons(label: str, counts: dict[str, int]) -> None:
    if counts:
        hints = "; ".join(_HINTS[reason] for reason in counts if reason in _HINTS)
        say(f"  {label}: {by_reason(counts)}" + (f" ({hints})" if hints else ""))


def _say_from_store(store: "Store", settings: Settings, run: Run, status: Status) -> None:
    from crawler.store import queries

    for reason in islice(status.reasons["failed"], _EXAMPLES):
        if record := next(queries.failures(store, run.id, reason), None):
            detail = f": {record.detail}" if record.detail else ""
            say(indent(f"{reason} at {record.url}{detail}".replace("\n", "\n  "), "    "))
    if status.failed > 1:
        failed, retry = (settings.command(verb, run.name) for verb in ("failed", "retry"))
        say(f"    `{failed}` lists them, and `{retry}` requeues them.")
    _say_reasons("Links not followed", queries.refusal_counts(store, run.id))
    # The built-in spider's fields are not the user's to mend.
    if run.config.spider.kind != "site":
        _, fields = queries.field_fill(store, run.id, _FIELD_SAMPLE)
        for name, (having, filled) in islice(((n, f) for n, f in fields.items() if f[1] < f[0] / 2), 10):
            say(f'  The field "{name}" was empty in {having - filled:,} of {count(having, "item")}.')


def exit_code(status: Status, min_items: int | None, max_failed: int | None) -> int:
    if not status.succeeded:
        say("error: no page succeeded")
        return EXIT_FAILED
    if min_items is not None and status.items < min_items:
        say(f"error: {count(status.items, 'item')} is fewer than --min-items {min_items}")
        return EXIT_MISSED
    if max_failed is not None and status.failed > max_failed:
        say(f"error: {count(status.failed, 'failed page')} is more than --max-failed {max_failed}")
        return EXIT_MISSED
    return 0
