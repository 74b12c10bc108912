"""An audit's findings, as tables for people to read."""

from collections.abc import Iterator

from crawler.features.audit.findings import Findings
from crawler.model.finding_tables import FindingTable, Links


def audit_tables(findings: Findings, is_complete: bool) -> Iterator[FindingTable]:
    def linked_from(url: str) -> Links:
        return Links.to_referrers(findings.referrers(url))

    anchors = (
        (Links.to(url), Links.to_referrers(referrers)) for url, referrers in findings.missing_anchors()
    )
    yield FindingTable.of("Missing anchors", ("URL", "Linked from"), anchors)

    malformed = ((href, Links.to_referrers(referrers)) for href, referrers in findings.malformed_links())
    yield FindingTable.of("Malformed links", ("Link", "Found on"), malformed)

    unchecked = ((Links.to(url), detail, linked_from(url)) for url, _, detail in findings.unchecked_links())
    yield FindingTable.of("Unchecked links", ("URL", "Why", "Linked from"), unchecked)

    chains = sorted(findings.redirect_chains(), key=lambda chain: -len(chain.urls))
    redirects = (
        (Links.to(*urls), f"{len(urls) - 1}", ending, linked_from(urls[0])) for urls, ending in chains
    )
    yield FindingTable.of("Redirect chains", ("URLs", "Redirects", "Ends in", "Linked from"), redirects)

    yield FindingTable.of(
        "Missing titles", ("Page",), ((Links.to(url),) for url in findings.untitled_pages())
    )

    duplicates = ((title, Links.to(*urls)) for title, urls in findings.duplicate_titles())
    yield FindingTable.of("Duplicate titles", ("Title", "Pages"), duplicates)

    yield FindingTable.of(
        "Orphan pages",
        ("Listed in a sitemap, and linked from no page",),
        ((Links.to(url),) for url in findings.orphans()),
        None if is_complete else "The run is not complete, so a page that it has not reached may link here.",
    )
