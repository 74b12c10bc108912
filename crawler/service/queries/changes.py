"""The items that were added, changed or removed between two runs."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crawler.engine import run_hooks
from crawler.errors import NotFound, UsageError
from crawler.model.record import StoredRun
from crawler.runtime.cluster import Cluster
from crawler.service.definition import OneOrMore, as_strings
from crawler.service.publishing import published_before
from crawler.service.saved_definition import find_saved
from crawler.service.stored import find_published, run_numbered
from crawler.store import snapshots
from crawler.store.changes import Change, Comparison, compare_runs
from crawler.store.open_run import OpenRun
from crawler.wording import pluralize

__all__ = ["Change", "RunChanges", "changes"]

log = logging.getLogger(__name__)


@dataclass
class RunChanges:
    """Iterate over this for each `Change`. The fields after `to_run` are complete once that has ended."""

    from_run: int
    to_run: int
    # The fields by which items are matched. Without any, they are matched by their page.
    keys: Sequence[str] = ()
    # By kind of change.
    totals: Counter[str] = field(default_factory=Counter)
    # How many old items are missing from pages that the newer run failed or never reached.
    unchecked: int = 0
    _found: Iterator[Change] = field(init=False, repr=False)

    def __iter__(self) -> Iterator[Change]:
        return self._found


def changes(
    cluster: Cluster,
    name: str,
    *,
    key: OneOrMore = None,
    ignore: OneOrMore = None,
    from_run: int | None = None,
    to_run: int | None = None,
) -> RunChanges:
    """Compare two runs, by default the published one and the one that was published before it."""
    stored = find_published(cluster, name, to_run)
    runs = stored.store.runs(name)
    new = run_numbered(runs, name, stored.number)
    if from_run is not None:
        old = run_numbered(runs, name, from_run)
    else:
        old = _run_before(stored, new, runs, is_chosen=to_run is not None)
    result = RunChanges(old.number, new.number, as_strings(key, "key"))
    if not (ignored := as_strings(ignore, "ignore")) and (saved := find_saved(cluster, name)[0]):
        ignored = saved.ignored_fields
    result._found = _compare(result, stored, old, new, ignored)
    return result


def _run_before(stored: OpenRun, new: StoredRun, runs: list[StoredRun], *, is_chosen: bool) -> StoredRun:
    earlier = [run for run in runs if run.number < new.number]
    published = [run for run in earlier if run.publication]
    # Under --no-strict one unhealthy run may follow another, and their changes must not be listed twice.
    if published and new.publication == "forced":
        return published[-1]
    if last_good := published_before(runs, new.number, run_hooks.health_of(stored)):
        return last_good
    if earlier and not new.publication:
        return earlier[-1]
    if not is_chosen and new.number < runs[-1].number:
        # The crawl has run again but was not published, so its data has not changed.
        return new
    way_out = f"give --from {earlier[-1].number}" if earlier else "crawl it again first"
    kind = "published run" if earlier else "run"
    raise NotFound(f'"{stored.name}" has no {kind} before run {new.number} to compare with; {way_out}')


def _compare(
    result: RunChanges, stored: OpenRun, old: StoredRun, new: StoredRun, ignored: Sequence[str]
) -> Iterator[Change]:
    doubts = run_hooks.doubts_about(stored)
    doubtful = 0
    with (
        snapshots.snapshot(stored.store, old.id) as before,
        snapshots.snapshot(stored.store, new.id) as after,
        compare_runs(
            before,
            after,
            new_is_complete=after.is_complete and not stored.loss,
            keys=result.keys,
            ignored=ignored,
        ) as found,
    ):
        _check_keys(found, are_given=bool(result.keys))
        result.keys = found.keys
        for change in found.changes():
            if doubts and change.change == "removed":
                doubtful += 1
            else:
                result.totals[change.change] += 1
                yield change
        result.unchecked = found.unchecked
    if doubtful:
        lacking = pluralize(doubtful, "item")
        log.warning(
            "Run %d is not healthy, so nothing is called removed, although it lacks %s.", new.number, lacking
        )
        for doubt in doubts:
            log.warning("%s", doubt.message)
    if result.totals["added"] or result.totals["changed"]:
        health = run_hooks.health_of(OpenRun(stored.store, stored.name, old.id, old.number))
        if health and not health.is_healthy and health.baseline:
            log.warning(
                "Run %d is not healthy, so what it missed looks new. "
                "--from %d compares with the last healthy run before it.",
                *(old.number, health.baseline.run),
            )


def _check_keys(comparison: Comparison, *, are_given: bool) -> None:
    # A run's own --item-key already tells its items apart, as far as it can.
    if (are_given or not comparison.keys) and (ambiguous := comparison.most_shared_key()):
        url, item_count = ambiguous
        if not comparison.keys:
            raise UsageError(
                f"{url} gives {item_count:,} items, so items cannot be matched by their page; "
                "name the field that tells them apart with --key FIELD"
            )
        log.warning("%s items share a key, as on %s; add another --key", f"{item_count:,}", url)
    for name, hint in comparison.unknown_ignored_fields.items():
        log.warning('--ignore is "%s", but no item has that field%s', name, hint)
