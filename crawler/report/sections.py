"""Lays out a run's figures as an HTML page, section by section."""

from collections import Counter
from datetime import UTC, datetime
from http.client import responses
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from crawler.engine.run_hooks import LinkCheck
from crawler.model.health import Health, describe_differing_duplicates
from crawler.model.record import Record
from crawler.report.chart import OUTCOMES, progress_chart
from crawler.report.elements import Part, bar, counts_table, link, note, referrer_list, table, tag, truncate
from crawler.report.overview import Overview
from crawler.wording import format_duration, pluralize

# Defence in depth: even if a crawled page got markup into the report, it could not run or load anything.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"
)
_MAX_DEPTH = 20
_MAX_FIELDS = 200


def render_report(
    name: str,
    number: int,
    run: Overview,
    failed_command: str,
    health: Health | None = None,
    links: LinkCheck | None = None,
) -> str:
    """`failed_command` is the command that lists all of the run's failures."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_CONTENT_SECURITY_POLICY),
        tag("meta", http_equiv="x-dns-prefetch-control", content="off"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name}, run {number} · Crawlery"),
        tag("style", Path(__file__).with_name("style.css").read_text(encoding="utf-8")),
    )
    body = tag(
        "body",
        tag("h1", name),
        note(_summary(number, run)),
        _totals(run),
        _section("Health", *_health(health)),
        _section("Progress", progress_chart(run.progress) if run.progress else note("No request has ended.")),
        tag(
            "div",
            _section("Statuses", counts_table("Last answer", "Requests", _statuses(run))),
            _section("Depths", counts_table("Links from a seed", "Requests", _depths(run))),
            _section("Failures", counts_table("Reason", "Requests", run.failure_reasons)),
            _section("Skips", counts_table("Reason", "Requests", run.skips)),
            _section("Links not followed", counts_table("Reason", "URLs", run.refusals)),
            class_="columns",
        ),
        _section("Slow hosts", _slow_hosts(run)),
        _section("Fields", *_fields(run)),
        _section("Broken links", *_broken_links(run, failed_command, links)),
        *(
            _section(heading, *parts)
            for heading, parts in (links.report_sections(run.complete) if links else ())
        ),
    )
    return f"<!doctype html>\n{tostring(tag('html', head, body, lang='en'), 'unicode', method='html')}\n"


def _section(heading: str, *parts: Part) -> Element:
    return tag("section", tag("h2", heading), *parts, id=heading.lower().replace(" ", "-"))


def _summary(number: int, run: Overview) -> str:
    text = f"Run {number}, {'complete' if run.complete else 'not complete'}."
    if run.started_at is None:
        return text
    start = datetime.fromtimestamp(run.started_at, UTC)
    span = format_duration(run.progress[-1].seconds)
    return f"{text} Its requests span {span} from {start:%Y-%m-%d %H:%M} UTC."


def _totals(run: Overview) -> Element:
    totals = {outcome: run.outcomes.get(outcome, 0) for outcome in OUTCOMES} | {"items": run.items}
    tiles = (tag("li", tag("b", f"{total:,}"), f" {name}", class_=name) for name, total in totals.items())
    return tag("ul", *tiles, id="totals")


def _health(health: Health | None) -> list[Element]:
    if not health:
        return [note("The run has not finished.")]
    parts = [tag("p", health.comparison())]
    if health.warnings:
        parts.append(tag("ul", *(tag("li", warning.message) for warning in health.warnings)))
    if health.differing_duplicates:
        parts.append(note(describe_differing_duplicates(health.differing_duplicates)))
    return parts


def _statuses(run: Overview) -> dict[str, int]:
    return {
        f"{status} {responses.get(status, '')}".strip() if status else "No response": requests
        for status, requests in run.statuses.items()
    }


def _depths(run: Overview) -> Counter[str]:
    counts: Counter[str] = Counter()
    for depth, requests in run.depths.items():
        counts[str(depth) if depth < _MAX_DEPTH else f"{_MAX_DEPTH} or more"] += requests
    return counts


def _slow_hosts(run: Overview) -> Element:
    slowest = max((host.mean_seconds for host in run.slow_hosts), default=0) or 1
    rows = (
        (
            truncate(host.origin),
            f"{host.responses:,}",
            f"{host.longest_seconds * 1000:,.0f} ms",
            f"{host.mean_seconds * 1000:,.0f} ms",
            bar(host.mean_seconds / slowest),
        )
        for host in run.slow_hosts
    )
    return table("figures", ("Host", "Responses", "Longest", "Mean", ""), rows)


def _fields(run: Overview) -> list[Element]:
    rows = (
        # The percentage is rounded down, so that 100% means every item.
        (truncate(name), f"{present:,}", f"{filled:,}", f"{100 * filled // present}%", bar(filled / present))
        for name, (present, filled) in list(run.fields.items())[:_MAX_FIELDS]
    )
    parts = [table("figures", ("Field", "Items with it", "Not empty", "Filled", ""), rows)]
    if len(run.fields) > _MAX_FIELDS:
        parts.append(note(f"The first {_MAX_FIELDS} of {pluralize(len(run.fields), 'field')}."))
    return parts


def _broken_links(run: Overview, failed_command: str, links: LinkCheck | None) -> list[Element]:
    rows = ((link(failure.url), _cause(failure), _referrer(failure, run, links)) for failure in run.failures)
    parts = [table("links", ("URL", "Failure", "Linked from" if links else "First found on"), rows)]
    if (failed := run.outcomes.get("failed", 0)) > len(run.failures):
        parts.append(note(f"The first {len(run.failures):,} of {failed:,}; `{failed_command}` has all."))
    return parts


def _cause(failure: Record) -> Element:
    return tag("div", failure.reason or "", *([note(truncate(failure.detail))] if failure.detail else []))


def _referrer(failure: Record, run: Overview, links: LinkCheck | None) -> Part:
    if links and (referrers := links.referrers(failure.url)):
        return referrer_list(referrers)
    if not failure.referrer:
        return "a seed"
    title = run.referrer_titles[failure.referrer]
    return tag("div", link(failure.referrer), *([note(truncate(title))] if title else []))
