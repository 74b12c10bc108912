"""The checks that a user has asked for. Unlike the signs of a broken run, they need no earlier run."""

from collections.abc import Iterator

from crawler.engine import run_hooks
from crawler.engine.run_hooks import LiveRun
from crawler.errors import suggestion
from crawler.service.definition import Checks
from crawler.spiders.required import split_requirement
from crawler.store import queries
from crawler.store.snapshots import snapshot
from crawler.wording import pluralize

_SAMPLED_ITEMS = 2000


def missed_checks(live: LiveRun, checks: Checks) -> list[str]:
    """A message for each check that a finished run has missed."""
    missed = [*_too_few_items(live, checks), *_too_many_failures(live, checks)]
    return (
        [*missed, *_unknown_item_key(live), *_unknown_required_types(live)] if live.status.items else missed
    )


def _too_few_items(live: LiveRun, checks: Checks) -> Iterator[str]:
    if checks.min_items is not None and live.status.items < checks.min_items:
        yield f"{pluralize(live.status.items, 'item')} is fewer than --min-items {checks.min_items}"


def _too_many_failures(live: LiveRun, checks: Checks) -> Iterator[str]:
    if checks.max_failed is None:
        return
    faults = {"failed page": live.status.failed}
    for section in filter(None, (hooks.summary(live) for hooks in run_hooks.of_all_features())):
        faults |= {noun: count for noun, count in section.faults.items() if count}
    if sum(faults.values()) > checks.max_failed:
        counts = " and ".join(pluralize(count, noun) for noun, count in faults.items())
        yield f"{counts} is more than --max-failed {checks.max_failed}"


def _unknown_item_key(live: LiveRun) -> Iterator[str]:
    store, run_id, key = live.open_store(), live.run.id, live.run.config.options.item_key
    if key and queries.keyless_item_count(store, run_id) == queries.item_count(store, run_id):
        _, fields = queries.field_coverage(store, run_id, _SAMPLED_ITEMS)
        hint = next((suggestion(name, fields) for name in key if name not in fields), "")
        yield f"no item has the --item-key {' and '.join(key)}{hint}"


def _unknown_required_types(live: LiveRun) -> Iterator[str]:
    """A mistyped type would turn its --require off. A run that has ended early may just lack the type."""
    types = {one: type for one in live.run.config.options.require if (type := split_requirement(one)[0])}
    if not types or live.status.queued:
        return
    with snapshot(live.open_store(), live.run.id) as run:
        known = run.item_types()
    _, fields = queries.field_coverage(live.open_store(), live.run.id, _SAMPLED_ITEMS)
    for required, type in types.items():
        if type not in known and required not in fields:
            yield f'no item has the type "{type}" of --require {required}{suggestion(type, known)}'
