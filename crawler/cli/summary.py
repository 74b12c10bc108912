"""Summaries of how a crawl ended, and of how two runs differ."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from textwrap import indent
from typing import TYPE_CHECKING

from crawler.cli.audit_totals import MALFORMED_LINKS, MISSING_ANCHORS, audit_totals, print_audit_totals
from crawler.cli.checks import Checks
from crawler.cli.item_notes import print_item_notes
from crawler.cli.output import print_stderr, print_warnings
from crawler.cli.trap_notes import trap_lines
from crawler.cluster.cluster import Cluster
from crawler.cluster.settings import Settings
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.health.verdict import Health, Kind, describe_differing_duplicates
from crawler.model.record import StoreError
from crawler.model.rendering import FAILED_LOAD
from crawler.parsing.script_shells import SHELL_DETAIL
from crawler.reasons import Reason
from crawler.wording import format_counts, format_duration, pluralize

if TYPE_CHECKING:
    from crawler.store.store import Store

_SIGNS_OF_REDESIGN = (Kind.NO_ITEMS, Kind.ITEMS_FELL, Kind.FIELD_FELL)
_ACTION_LINKS = (Reason.LOGS_OUT, Reason.CHANGES_SITE)
MAX_EXAMPLES = 5
_MAX_EMPTY_FIELDS = 10
_SAMPLED_ITEMS = 2000
_SAMPLED_PAGES = 1000
_HINTS: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "--allow-domain widens the scope",
    Reason.ROBOTS: "the site's robots.txt forbids them",
    Reason.NOINDEX: "the pages ask not to be indexed, so gave no items; --ignore-meta-robots overrides that",
    Reason.NOFOLLOW: "the pages ask that their links not be followed; --ignore-meta-robots overrides that",
}


def summarise(cluster: Cluster, run: Run, status: Status, checks: Checks) -> tuple[Checks, Health | None]:
    """Print how a crawl has ended. Returns the checks, which now know an audit's figures, and its health."""
    audit = audit_totals(cluster, run)
    checks = replace(
        checks, missing_anchors=audit.get(MISSING_ANCHORS, 0), malformed_links=audit.get(MALFORMED_LINKS, 0)
    )
    health = checks.health_of(cluster, run, status)
    print_summary(cluster, run, status, health)
    print_audit_totals(cluster, run, audit)
    return checks, health


def print_summary(cluster: Cluster, run: Run, status: Status, health: Health | None) -> None:
    print_stderr(
        f"{'Finished' if status.state == 'finished' else 'Stopped'} {run.name} "
        f"in {format_duration(status.elapsed)}: {status.done:,} done, {status.failed:,} failed, "
        f"{status.skipped:,} skipped, {status.queued:,} queued, {pluralize(status.items, 'item')}"
    )
    if status.budget_spent and status.queued:
        print_stderr("  The budget is spent; a higher --max-pages or --max-time continues this run.")
    if run.config.options.archive and (unchanged := status.statuses.get("304")):
        print_stderr(f"  Unchanged since an earlier run, so not downloaded: {unchanged:,}")
    if unverified := run.config.options.no_verify:
        print_stderr(f"  Certificates were not verified for: {', '.join(unverified)} (--no-verify)")
    if count := status.fields.differing_duplicates:
        print_stderr(f"  {describe_differing_duplicates(count)}. The first was {status.fields.differing_url}")
    withheld = {reason: count for reason, count in status.reasons["done"].items() if reason in _HINTS}
    _print_reasons("Held back", withheld)
    _print_reasons("Skipped", status.reasons["skipped"])
    for line in trap_lines(cluster, run, status):
        print_stderr(f"    {line}")
    _print_reasons("Failed", status.reasons["failed"])
    # The details are optional. A step that cannot work without the result store reports the error itself.
    with suppress(StoreError):
        _print_stored_details(cluster, run, status)
    print_health(cluster.settings, run.name, health)


def _print_reasons(label: str, counts: dict[str, int]) -> None:
    if counts:
        hints = "; ".join(_HINTS[reason] for reason in counts if reason in _HINTS)
        print_stderr(f"  {label}: {format_counts(counts)}" + (f" ({hints})" if hints else ""))


def _print_stored_details(cluster: Cluster, run: Run, status: Status) -> None:
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import queries

    store = cluster.store_of(run)
    for reason in islice(status.reasons["failed"], MAX_EXAMPLES):
        if record := next(queries.failures(store, run.id, reason), None):
            detail = f": {record.detail}" if record.detail else ""
            print_stderr(indent(f"{reason} at {record.url}{detail}".replace("\n", "\n  "), "    "))
    if status.failed > 1:
        failed, retry = (cluster.settings.command(name, run.name) for name in ("failed", "retry"))
        print_stderr(f"    `{failed}` lists them, and `{retry}` requeues them.")
    refusals = queries.refusal_counts(store, run.id)
    _print_reasons("Links not followed", refusals)
    for reason in _ACTION_LINKS:
        for url in queries.refused_urls(store, run.id, reason, MAX_EXAMPLES) if reason in refusals else ():
            print_stderr(f"    {reason}: {url}")
    if not refusals.keys().isdisjoint(_ACTION_LINKS):
        print_stderr("    A crawl with a login leaves such links alone; --follow-action-links follows them.")
    print_item_notes(store, run, status)
    _print_browser_notes(store, run, status)
    # A mostly empty field suggests a wrong selector. The built-in spider has none that a user could fix.
    if run.config.spider.kind != "site":
        _, fields = queries.field_coverage(store, run.id, _SAMPLED_ITEMS)
        warnings = [
            f'  The field "{name}" was empty in {present - filled:,} of {pluralize(present, "item")}.'
            for name, (present, filled) in fields.items()
            if filled < present / 2
        ]
        for warning in warnings[:_MAX_EMPTY_FIELDS]:
            print_stderr(warning)


def _print_browser_notes(store: "Store", run: Run, status: Status) -> None:
    from crawler.store import queries

    if count := status.reasons["done"].get(Reason.CUT_SHORT):
        print_stderr(f"  Cut short, so some of their content may be missing: {pluralize(count, 'page')}")
        for record in queries.first_with_reason(store, run.id, Reason.CUT_SHORT, 1):
            print_stderr(f"    {record.url}: {record.detail}")
    details = queries.sampled_details(store, run.id, _SAMPLED_PAGES)
    if details and details.count(SHELL_DETAIL) >= len(details) / 2:
        print_stderr("  The pages have scripts and almost no text. If JavaScript draws them, add --render.")
    if failed := [detail for detail in details if detail and detail.startswith(FAILED_LOAD)]:
        print_stderr(f"  Some pages may be incomplete. One {failed[0]}")


def print_health(settings: Settings, name: str, health: Health | None) -> None:
    """A first run without warnings has nothing to say."""
    if health and (health.baseline or health.warnings):
        print_stderr(f"  {health.comparison()}")
    if health and not health.is_healthy:
        print_warnings(*(warning.message for warning in health.warnings))
        if health.baseline and any(warning.kind in _SIGNS_OF_REDESIGN for warning in health.warnings):
            mend = settings.command("mend", name)
            print_stderr(
                f"If the markup has changed and the run has --archive, find new selectors with: {mend}"
            )
        if any(warning.kind != Kind.NOTHING_FETCHED for warning in health.warnings):
            print_stderr(f"If this is how the site is now, say so with: {settings.command('accept', name)}")


def format_change_totals(totals: Counter[str], unchecked: int) -> str:
    text = format_counts({kind: totals[kind] for kind in ("added", "changed", "removed")})
    if unchecked:
        text += f"; {unchecked:,} not checked, since a page failed or was not reached"
    return text
