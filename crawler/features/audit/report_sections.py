"""The sections that an audit adds to a report."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from xml.etree.ElementTree import Element

from crawler.features.audit.findings import Findings
from crawler.report.elements import Part, link, note, referrer_list, short_list, table, truncate

_MAX_ROWS = 1000


def audit_sections(findings: Findings, is_complete: bool) -> Iterator[tuple[str, list[Element]]]:
    """Each section's heading and parts."""
    anchors = ((link(url), referrer_list(referrers)) for url, referrers in findings.missing_anchors())
    yield "Missing anchors", _table(("URL", "Linked from"), anchors)
    malformed = ((truncate(href), referrer_list(referrers)) for href, referrers in findings.malformed_links())
    yield "Malformed links", _table(("Link", "Found on"), malformed)
    unchecked = (
        (link(url), detail, referrer_list(findings.referrers(url)))
        for url, _, detail in findings.unchecked_links()
    )
    yield "Unchecked links", _table(("URL", "Why", "Linked from"), unchecked)
    chains = sorted(findings.redirect_chains(), key=lambda chain: -len(chain.urls))
    redirects = (
        (
            short_list(list(map(link, urls))),
            f"{len(urls) - 1}",
            ending,
            referrer_list(findings.referrers(urls[0])),
        )
        for urls, ending in chains
    )
    yield "Redirect chains", _table(("URLs", "Redirects", "Ends in", "Linked from"), redirects)
    yield "Missing titles", _table(("Page",), ((link(url),) for url in findings.untitled_pages()))
    duplicates = (
        (truncate(title), short_list(list(map(link, urls)))) for title, urls in findings.duplicate_titles()
    )
    yield "Duplicate titles", _table(("Title", "Pages"), duplicates)
    orphans = _table(
        ("Listed in a sitemap, and linked from no page",), ((link(url),) for url in findings.orphans())
    )
    warning = (
        []
        if is_complete
        else [note("The run is not complete, so a page that it has not reached may link here.")]
    )
    yield "Orphan pages", [*orphans, *warning]


def _table(headings: Sequence[str], rows: Iterable[Sequence[Part]]) -> list[Element]:
    shown = list(islice(rows, _MAX_ROWS + 1))
    more = [note(f"These are only the first {_MAX_ROWS:,}.")] if shown[_MAX_ROWS:] else []
    return [table("links", headings, shown[:_MAX_ROWS]), *more]
