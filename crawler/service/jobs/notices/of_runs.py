"""The notices about a run that has ended."""

import logging
from collections import Counter
from collections.abc import Sequence

from crawler.engine.run_hooks import health_of, proves_removals
from crawler.model.record import StoredRun
from crawler.runtime.cluster import Cluster
from crawler.service.change_wording import fields_text, key_text
from crawler.service.notices import Notice, notice
from crawler.service.publishing import published_before
from crawler.service.repairs import proposed_repairs
from crawler.service.stored import open_stored
from crawler.store.changes import compare_runs
from crawler.store.open_run import OpenRun
from crawler.store.snapshots import snapshot
from crawler.store.store import Store

log = logging.getLogger(__name__)

_MAX_WARNINGS = 4
_EXAMPLES_OF_EACH_KIND = {"changed": 10, "added": 3, "removed": 3}


def broken(cluster: Cluster, store: Store, run: StoredRun) -> Notice:
    assert run.ending
    name, title = run.crawl, f"{run.crawl}: run {run.number}"
    if run.ending.verdict == "lost":
        return notice("failure", f"{title} has lost results", [run.ending.problem or ""])
    health = health_of(opened := open_stored(store, run))
    warnings = [one.message for one in health.warnings[:_MAX_WARNINGS]] if health else []
    details = [*([health.comparison()] if health else []), *(warnings or [run.ending.problem or ""])]
    accept = f"If this is how it should be: crawlery accept {name} --run {run.number}"
    if run.ending.verdict == "trial":
        cause = "It had fewer seeds, a narrower scope or a smaller budget than the published run."
        return notice(
            "warning", f"{title} counts as a trial, and is not published", [cause, *details], [accept]
        )
    repairs, advice = _repairs(cluster, opened)
    state = "looks broken" if run.publication else "is held back, and has replaced nothing"
    return notice(
        "failure", f"{title} {state}", [*details, *repairs], [*advice, *([] if run.publication else [accept])]
    )


def _repairs(cluster: Cluster, run: OpenRun) -> tuple[list[str], list[str]]:
    """The lines that describe what `mend` proposes, and the advice that goes with them."""
    try:
        selectors, is_spec = proposed_repairs(cluster, run)
    except Exception as error:
        # The run may have no archive, or no healthy run before it. In any case, the notice must go out.
        log.debug("There is no repair to propose: %s", error)
        return [], []
    lines = [
        f"Proposed repair of {one.name}: {one.new}{f' in place of {one.old}' if one.old else ''}, "
        f"confirmed on {one.confirmed:,} of {one.checked:,} pages."
        if one.new
        else f"No repair of {one.name}: {one.note}"
        for one in selectors
    ]
    if not any(one.new for one in selectors):
        return lines, []
    if is_spec:
        return lines, [f"To apply it, re-parse and publish: crawlery mend {run.name} --apply"]
    return lines, [f"Put it into the spider. Then, to re-parse and publish: crawlery reparse {run.name}"]


def recovered(store: Store, run: StoredRun) -> Notice:
    health = health_of(open_stored(store, run))
    return notice(
        "success",
        f"{run.crawl} has recovered: run {run.number} is published",
        [health.comparison()] if health else [],
    )


def digest(
    store: Store, run: StoredRun, all_runs: Sequence[StoredRun], ignored: Sequence[str]
) -> Notice | None:
    """None if nothing has changed, or there is no run to compare with."""
    opened, earlier = (
        open_stored(store, run),
        [one for one in all_runs if one.publication and one.number < run.number],
    )
    if not earlier:
        return None
    # As in `changes`, one unhealthy run may follow another, and their changes must not be listed twice.
    old = (
        run.publication == "healthy" and published_before(all_runs, run.number, health_of(opened))
    ) or earlier[-1]
    may_remove, totals = proves_removals(opened), Counter[str]()
    examples: dict[str, list[str]] = {kind: [] for kind in _EXAMPLES_OF_EACH_KIND}
    with (
        snapshot(store, old.id) as before,
        snapshot(store, run.id) as after,
        compare_runs(before, after, new_is_complete=after.is_complete, keys=(), ignored=ignored) as found,
    ):
        for change in found.changes():
            if change.change == "removed" and not may_remove:
                continue
            totals[change.change] += 1
            if totals[change.change] <= _EXAMPLES_OF_EACH_KIND[change.change]:
                words = [
                    change.change.capitalize(),
                    key_text(change, found.keys) or change.url,
                    fields_text(change),
                ]
                examples[change.change].append(" ".join(filter(None, words)))
    if not totals:
        return None
    counts = ", ".join(f"{totals[kind]:,} {kind}" for kind in examples if totals[kind])
    lines = [line for kind in examples for line in examples[kind]]
    command = f"For all of them: crawlery changes {run.crawl} --from {old.number} --to {run.number}"
    return notice("info", f"{run.crawl}: {counts} in run {run.number}", lines, [command])
