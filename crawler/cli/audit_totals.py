"""The figures of an audit, for a crawl's summary and for --max-failed."""

from crawler.cli.output import print_stderr
from crawler.cluster.cluster import Cluster
from crawler.frontier.redis.runs import Run

MISSING_ANCHORS = "missing anchors"
MALFORMED_LINKS = "malformed links"


def audit_totals(cluster: Cluster, run: Run) -> dict[str, int]:
    """Empty for a run that is not an audit."""
    if not run.config.options.audit:
        return {}
    # This imports SQLAlchemy, which is slow, and would delay the start of a crawl.
    from crawler.audit.findings import audit_findings

    with audit_findings(cluster.flush(run), run.id, run.config.identity_rules) as findings:
        if not findings:
            return {}
        lists = {
            MISSING_ANCHORS: findings.missing_anchors(),
            MALFORMED_LINKS: findings.malformed_links(),
            "unchecked links": findings.unchecked_links(),
            "links that redirect": findings.redirect_chains(),
            "pages without a title": findings.untitled_pages(),
            "shared titles": findings.duplicate_titles(),
            "orphan pages": findings.orphans(),
        }
        return {name: sum(1 for _ in found) for name, found in lists.items()}


def print_audit_totals(cluster: Cluster, run: Run, totals: dict[str, int]) -> None:
    if totals:
        found = "; ".join(f"{name}: {count:,}" for name, count in totals.items())
        print_stderr(f"  Audit: {found}. `{cluster.settings.command('report', run.name)}` lists them.")
