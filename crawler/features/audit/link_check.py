"""An audit's findings, as the list of failures and the report ask for them."""

from collections.abc import Iterator
from contextlib import contextmanager

from crawler.features.audit.findings import Findings, audit_findings
from crawler.features.audit.tables import audit_tables
from crawler.model.finding_tables import FindingTable
from crawler.model.record import Record, Referrer
from crawler.reasons import Reason
from crawler.store import queries
from crawler.store.open_run import OpenRun


@contextmanager
def link_check(run: OpenRun) -> Iterator["_AuditedLinks | None"]:
    with audit_findings(run.store, run.id, run.identity) as findings:
        yield _AuditedLinks(findings) if findings else None


class _AuditedLinks:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    def referrers(self, url: str) -> list[Referrer]:
        return self._findings.referrers(url)

    def tables(self, is_complete: bool) -> Iterator[FindingTable]:
        return audit_tables(self._findings, is_complete)

    def bad_links(self, reason: str | None, host: str | None) -> Iterator[tuple[Record, list[Referrer]]]:
        findings = self._findings
        if reason in (None, Reason.MISSING_ANCHOR):
            for url, referrers in findings.missing_anchors():
                if queries.is_on_host(url, host):
                    yield (
                        Record(0, url, "failed", Reason.MISSING_ANCHOR, referrer=referrers[0].url),
                        referrers,
                    )
        if reason in (None, Reason.MALFORMED_LINK):
            for href, referrers in findings.malformed_links():
                # A malformed link has no host of its own, so it goes by those of its pages.
                if any(queries.is_on_host(referrer.url, host) for referrer in referrers):
                    yield (
                        Record(0, href, "failed", Reason.MALFORMED_LINK, referrer=referrers[0].url),
                        referrers,
                    )
        # These are no failures, so they are listed only when they are asked for.
        if reason == Reason.UNCHECKED:
            for url, status, detail in findings.unchecked_links():
                if queries.is_on_host(url, host):
                    referrers = findings.referrers(url)
                    first = referrers[0].url if referrers else None
                    yield (
                        Record(0, url, "skipped", Reason.UNCHECKED, detail, status, referrer=first),
                        referrers,
                    )
