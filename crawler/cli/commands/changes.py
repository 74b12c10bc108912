import json
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Annotated

from typer import Option

from crawler.archive.changes import Change, Item, compare_runs
from crawler.cli.flags import AsJson, CrawlName, KeyFields
from crawler.cli.output import print_stderr, print_stdout, print_warnings
from crawler.cli.summary import format_change_totals
from crawler.cluster.settings import Settings
from crawler.cluster.stored import stored_run, two_runs
from crawler.errors import UsageError
from crawler.health import history
from crawler.model.record import StoredRun
from crawler.store import queries
from crawler.store.store import Store
from crawler.wording import one_line, pluralize

_MAX_VALUE_LENGTH = 60


def changes(
    settings: Settings,
    name: CrawlName,
    as_json: AsJson = False,
    key: KeyFields = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="A difference in this field is no change. May be repeated."),
    ] = None,
    older: Annotated[
        int | None, Option("--from", metavar="N", help="The older run. Default: the one before --to.")
    ] = None,
    newer: Annotated[
        int | None, Option("--to", metavar="N", help="The newer run. Default: the latest.")
    ] = None,
) -> None:
    with stored_run(settings, name, newer) as stored:
        old, new = two_runs(stored, name, older)
        doubts = history.doubts_about(stored.store, new.id, stored.status)
        with (
            queries.snapshot(stored.store, old.id) as before,
            queries.snapshot(stored.store, new.id) as after,
            compare_runs(
                before, after, new_is_complete=new.complete, keys=key or (), ignored=ignore or ()
            ) as comparison,
        ):
            keys = comparison.keys
            # A run's own --item-key already tells its items apart, as far as it can.
            if (key or not keys) and (ambiguous := comparison.most_shared_key()):
                url, item_count = ambiguous
                if not keys:
                    raise UsageError(
                        f"{url} gives {item_count:,} items, so items cannot be matched by their page; "
                        "name the field that tells them apart with --key FIELD"
                    )
                print_warnings(f"{item_count:,} items share a key, as on {url}; add another --key")
            for field, hint in comparison.unknown_ignored_fields.items():
                print_warnings(f'--ignore is "{field}", but no item has that field{hint}')
            totals: Counter[str] = Counter()
            doubtful = 0
            for change in comparison.changes():
                if doubts and change.change == "removed":
                    doubtful += 1
                    continue
                totals[change.change] += 1
                print_stdout(change_line(change, keys, as_json))
            summary = format_change_totals(totals, comparison.unchecked)
            print_stderr(f"From run {old.number} to run {new.number}: {summary}")
        if doubtful:
            print_warnings(
                f"Run {new.number} is not healthy, so nothing is called removed, "
                f"although it lacks {pluralize(doubtful, 'item')}.",
                *(doubt.message for doubt in doubts),
            )
        if totals["added"] or totals["changed"]:
            _warn_if_unhealthy(stored.store, old)


def _warn_if_unhealthy(store: Store, old: StoredRun) -> None:
    health = history.health_of(store, old.id)
    if health and not health.is_healthy and health.baseline:
        print_warnings(
            f"Run {old.number} is not healthy, so what it missed looks new. "
            f"--from {health.baseline.run} compares with the last healthy run before it."
        )


def change_line(change: Change, keys: Sequence[str], as_json: bool) -> str:
    if as_json:
        return json.dumps(vars(change))
    old, new = change.old or {}, change.new or {}
    key = ", ".join(f"{one_line(name)}={_truncate(_field_text(new or old, name))}" for name in keys)
    fields = "; ".join(
        f"{one_line(name)}: {_difference(_field_text(old, name), _field_text(new, name))}"
        for name in change.fields
    )
    return "\t".join(filter(None, [change.change, change.url, key, fields]))


def _field_text(item: Item, name: str) -> str:
    return json.dumps(item[name], ensure_ascii=False) if name in item else "(none)"


def _difference(old: str, new: str) -> str:
    """Long values are shown from just before their first difference, so that truncation cannot hide it."""
    prefix_length = sum(takewhile(bool, map(str.__eq__, old, new)))
    if max(len(old), len(new)) > _MAX_VALUE_LENGTH and prefix_length > _MAX_VALUE_LENGTH // 2:
        old, new = ("..." + text[prefix_length - _MAX_VALUE_LENGTH // 3 :] for text in (old, new))
    return f"{_truncate(old)} -> {_truncate(new)}"


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."
