"""What an audit adds to a run's summary, its list of failures and its report."""

from contextlib import AbstractContextManager

from crawler.engine.run_hooks import LinkCheck, LiveRun, RunHooks, Section
from crawler.store.open_run import OpenRun


class Hooks(RunHooks):
    def link_check(self, run: OpenRun) -> AbstractContextManager[LinkCheck | None]:
        from crawler.features.audit.link_check import link_check

        return link_check(run)

    def summary(self, run: LiveRun) -> Section | None:
        if not run.run.config.options.audit:
            return None
        from crawler.features.audit.findings import audit_findings

        with audit_findings(run.open_store(), run.run.id, run.run.config.identity_rules) as findings:
            if not findings:
                return None
            lists = {
                "missing anchors": findings.missing_anchors(),
                "malformed links": findings.malformed_links(),
                "unchecked links": findings.unchecked_links(),
                "links that redirect": findings.redirect_chains(),
                "pages without a title": findings.untitled_pages(),
                "shared titles": findings.duplicate_titles(),
                "orphan pages": findings.orphans(),
            }
            totals = {name: sum(1 for _ in found) for name, found in lists.items()}
        listed = "; ".join(f"{name}: {count:,}" for name, count in totals.items())
        return Section(
            {"audit": totals},
            [f"Audit: {listed}. `{run.command('report', run.run.name)}` lists them."],
            faults={"missing anchor": totals["missing anchors"], "malformed link": totals["malformed links"]},
        )
