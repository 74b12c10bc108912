import json
from collections.abc import Iterator

from crawler.audit.findings import Findings, Referrer, audit_findings
from crawler.cli.flags import AsJson, CrawlName, FailureReason, Host, RunNumber
from crawler.cli.output import print_stderr, print_stdout
from crawler.cluster.settings import Settings
from crawler.cluster.stored import OpenRun, stored_run
from crawler.model.record import Record
from crawler.reasons import Reason
from crawler.store import queries
from crawler.wording import one_line

_COLUMNS = ("url", "reason", "status", "referrer", "detail")
_JSON_FIELDS = (*_COLUMNS, "attempts", "session", "proxy")


def failed(
    settings: Settings,
    name: CrawlName,
    as_json: AsJson = False,
    reason: FailureReason = None,
    host: Host = None,
    run: RunNumber = None,
) -> None:
    """After --audit, it also lists missing anchors and malformed links, and --json gives all their pages."""
    record = None
    with stored_run(settings, name, run) as stored:
        for record, referrers in _failures(stored, reason, host):
            if as_json:
                fields = {field: getattr(record, field) for field in _JSON_FIELDS}
                print_stdout(json.dumps(fields | {"referrers": [one._asdict() for one in referrers]}))
            else:
                print_stdout("\t".join(one_line(str(getattr(record, field) or "-")) for field in _COLUMNS))
    if record is None:
        print_stderr("No such request has failed." if reason or host else "No request has failed.")


def _failures(
    stored: OpenRun, reason: str | None, host: str | None
) -> Iterator[tuple[Record, list[Referrer]]]:
    with audit_findings(stored.store, stored.id, stored.identity) as findings:
        for record in queries.failures(stored.store, stored.id, reason, host):
            first = [Referrer(record.referrer, None)] if record.referrer else []
            yield record, (findings and findings.referrers(record.url)) or first
        if findings:
            yield from _audited_links(findings, reason, host)


def _audited_links(
    findings: Findings, reason: str | None, host: str | None
) -> Iterator[tuple[Record, list[Referrer]]]:
    if reason in (None, Reason.MISSING_ANCHOR):
        for url, referrers in findings.missing_anchors():
            if queries.is_on_host(url, host):
                yield Record(0, url, "failed", Reason.MISSING_ANCHOR, referrer=referrers[0].url), referrers
    if reason in (None, Reason.MALFORMED_LINK):
        for href, referrers in findings.malformed_links():
            # A malformed link has no host of its own, so it goes by those of its pages.
            if any(queries.is_on_host(referrer.url, host) for referrer in referrers):
                yield Record(0, href, "failed", Reason.MALFORMED_LINK, referrer=referrers[0].url), referrers
    # These are no failures, so they are listed only when they are asked for.
    if reason == Reason.UNCHECKED:
        for url, status, detail in findings.unchecked_links():
            if queries.is_on_host(url, host):
                referrers = findings.referrers(url)
                first = referrers[0].url if referrers else None
                yield Record(0, url, "skipped", Reason.UNCHECKED, detail, status, referrer=first), referrers
