"""Summaries of how a run ended, and of how two runs differ."""

from collections import Counter
from textwrap import indent
from typing import TYPE_CHECKING

from crawler.cli.output import print_stderr
from crawler.model.health import Kind, describe_differing_duplicates
from crawler.reasons import Reason
from crawler.runtime.settings import Settings
from crawler.service.queries.status import CrawlStatus
from crawler.wording import format_counts, format_duration, pluralize

if TYPE_CHECKING:
    from crawler.service.queries.summary import Summary

_SIGNS_OF_REDESIGN = (Kind.NO_ITEMS, Kind.ITEMS_FELL, Kind.FIELD_FELL, Kind.DECLINE)
_MAX_EMPTY_FIELDS = 10
_HINTS: dict[str, str] = {
    Reason.OUT_OF_SCOPE: "--allow-domain widens the scope",
    Reason.ROBOTS: "the site's robots.txt forbids them",
    Reason.NOINDEX: "the pages ask not to be indexed, so gave no items; --ignore-meta-robots overrides that",
    Reason.UNREAD_DOCUMENT: "they are scans, or in a format other than PDF, .docx, .xlsx and .pptx",
    Reason.NOFOLLOW: "the pages ask that their links not be followed; --ignore-meta-robots overrides that",
}


def print_summary(summary: "Summary", settings: Settings) -> None:
    status, options = summary.status, summary.options
    print_stderr(
        f"{'Finished' if status.state == 'finished' else 'Stopped'} {status.name} "
        f"in {format_duration(status.elapsed)}: {status.done:,} done, {status.failed:,} failed, "
        f"{status.skipped:,} skipped, {status.queued:,} queued, {pluralize(status.items, 'item')}"
    )
    if status.budget_spent and status.queued and (not status.health or status.health.is_healthy):
        print_stderr("  The budget is spent; a higher --max-pages or --max-time continues this run.")
    if options.archive and (unchanged := status.statuses.get("304")):
        print_stderr(f"  Unchanged since an earlier run, so not downloaded: {unchanged:,}")
    if unverified := options.no_verify:
        print_stderr(f"  Certificates were not verified for: {', '.join(unverified)} (--no-verify)")
    if count := status.differing_duplicates:
        print_stderr(f"  {describe_differing_duplicates(count)}. The first was {summary.differing_url}")
    withheld = {reason: count for reason, count in status.reasons["done"].items() if reason in _HINTS}
    _print_reasons("Withheld", withheld)
    _print_reasons("Skipped", status.reasons["skipped"])
    for section in summary.sections:
        for line in section.lines:
            print_stderr(f"  {line}")
    print_failures(summary)
    if status.failed > 1:
        failed, retry = (settings.command(name, status.name) for name in ("failed", "retry"))
        print_stderr(f"    `{failed}` lists them, and `{retry}` requeues them.")
    _print_reasons("Links not followed", status.not_followed or {})
    for reason, urls in summary.action_links.items():
        for url in urls:
            print_stderr(f"    {reason}: {url}")
    if summary.action_links:
        print_stderr("    A crawl with a login leaves such links alone; --follow-action-links follows them.")
    print_item_notes(summary)
    _print_browser_notes(summary)
    for name, (having, filled) in list(summary.sparse_fields.items())[:_MAX_EMPTY_FIELDS]:
        print_stderr(f'  The field "{name}" was empty in {having - filled:,} of {pluralize(having, "item")}.')
    print_health(status, settings)


def _print_reasons(label: str, counts: dict[str, int]) -> None:
    if counts:
        hints = "; ".join(_HINTS[reason] for reason in counts if reason in _HINTS)
        print_stderr(f"  {label}: {format_counts(counts)}" + (f" ({hints})" if hints else ""))


def print_failures(summary: "Summary") -> None:
    _print_reasons("Failed", summary.status.reasons["failed"])
    for record in summary.failures:
        detail = f": {record.detail}" if record.detail else ""
        print_stderr(indent(f"{record.reason} at {record.url}{detail}".replace("\n", "\n  "), "    "))


def print_item_notes(summary: "Summary") -> None:
    status, key = summary.status, summary.options.item_key
    if files := status.reasons["done"].get(Reason.FILE):
        print_stderr(f"  Downloaded {pluralize(files, 'file')} for the items.")
    if assets := status.reasons["done"].get(Reason.ASSET):
        what = "was not a page" if assets == 1 else "were not pages"
        print_stderr(f"  Of those done, {assets:,} {what} of the crawl, but something that a page refers to.")
    if status.duplicate_items:
        count = pluralize(status.duplicate_items, "item")
        why = f"with the same {' and '.join(key)} as another" if key else "that another URL gives too"
        print_stderr(f"  Left out {count} {why}.")
    if summary.kept_items:
        count = pluralize(summary.kept_items, "item")
        print_stderr(
            f"  Kept {count} from earlier runs, back to run {summary.oldest_kept_from}, "
            "since a page failed or was not reached."
        )
    if summary.keyless_items:
        print_stderr(
            f"  Kept {pluralize(summary.keyless_items, 'item')} with no {' or no '.join(key)}, "
            f"which --item-key cannot tell apart{summary.key_hint or '.'}"
        )


def _print_browser_notes(summary: "Summary") -> None:
    if count := summary.status.reasons["done"].get(Reason.CUT_SHORT):
        print_stderr(f"  Cut short, so some of their content may be missing: {pluralize(count, 'page')}")
    for record in summary.cut_short:
        print_stderr(f"    {record.url}: {record.detail}")
    if summary.needs_rendering:
        print_stderr("  The pages have scripts and almost no text. If JavaScript draws them, add --render.")
    if summary.failed_load:
        print_stderr(f"  Some pages may be incomplete. One {summary.failed_load}")


def print_health(status: CrawlStatus, settings: Settings) -> None:
    """A first run without warnings has nothing to say."""
    name, health = status.name, status.health
    accept = settings.command("accept", name, "--run", str(status.run))
    if health and (health.warnings or health.run > 1):
        print_stderr(f"  {health.comparison()}")
    if health and not health.is_healthy:
        for warning in health.warnings:
            print_stderr(f"warning: {warning.message}")
        if health.baseline and any(warning.kind in _SIGNS_OF_REDESIGN for warning in health.warnings):
            mend = settings.command("mend", name)
            print_stderr(
                f"If the markup has changed and the run has --archive, find new selectors with: {mend}"
            )
        if health.figures.succeeded or health.figures.items:
            print_stderr(f"If this is how it should be, say so with: {accept}")
    elif health and health.is_trial and status.published_run not in (None, status.run):
        print_stderr(
            f"  This is a trial, so run {status.published_run} stays published. "
            f"To publish this one in its place: {accept}"
        )


def format_change_totals(totals: Counter[str], unchecked: int) -> str:
    text = format_counts({kind: totals[kind] for kind in ("added", "changed", "removed")})
    if unchecked:
        text += f"; {unchecked:,} not checked, since a page failed, was left out or was not reached"
    return text
