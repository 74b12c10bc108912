"""What `reparse`, `changes` and `runs` print."""

import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import islice, takewhile
from textwrap import indent

from crawler.archive import storage
from crawler.archive.changes import Change, Item, compared
from crawler.archive.replay import NOT_ARCHIVED
from crawler.cli.terminal import by_reason, count, duration, one_line, say
from crawler.cluster.settings import Settings
from crawler.cluster.stored import Stored
from crawler.frontier.runs import Run
from crawler.frontier.status import Status
from crawler.frontier.tally import Tally
from crawler.store import queries
from crawler.store.store import Store

_EXAMPLES = 5
_MOST_FIELDS = 20
_LONGEST_VALUE = 60
_PROGRESS_SECONDS = 5


def progress_lines() -> Callable[[Tally], None]:
    due = time.monotonic() + _PROGRESS_SECONDS

    def update(tally: Tally) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_SECONDS
            say(f"{count(tally.counts['discovered'], 'request')}, {count(tally.counts['items'], 'item')}")

    return update


def say_reparsed(settings: Settings, source: Stored, run: Run, status: Status) -> None:
    say(
        f"Reparsed run {source.number} of {run.name} as run {run.number} in {duration(status.elapsed)}: "
        f"{status.done:,} done, {status.failed:,} failed, {status.skipped:,} skipped, "
        f"{count(status.items, 'item')}"
    )
    if failed := status.reasons["failed"]:
        say(f"  Failed: {by_reason(failed)}")
    for reason in islice(failed, _EXAMPLES):
        for record in islice(queries.failures(source.store, run.id, reason), 1):
            say(indent(": ".join(filter(None, [f"{reason} at {record.url}", record.detail])), "    "))
    if missing := status.reasons["skipped"].get(NOT_ARCHIVED):
        say(f"  The archive could not answer {count(missing, 'request')}:")
        for record in queries.first_with_reason(source.store, run.id, NOT_ARCHIVED, _EXAMPLES):
            say(f"    {record.method} {record.url}")
        if missing > _EXAMPLES:
            say(f"    `{settings.command('export', run.name, '--pages')}` lists them all, as {NOT_ARCHIVED}.")


def say_differences(settings: Settings, source: Stored, run: Run, keys: Sequence[str]) -> None:
    kinds: Counter[str] = Counter()
    fields: Counter[str] = Counter()
    with (
        queries.snapshot(source.store, source.id) as old,
        queries.snapshot(source.store, run.id) as new,
        compared(old, new, new_is_complete=True, keys=keys) as found,
    ):
        for change in found.changes():
            kinds[change.change] += 1
            fields.update(change.fields)
    say(f"Against run {source.number}: {totals(kinds, found.unchecked)}")
    for name, number in fields.most_common(_MOST_FIELDS):
        say(f'  "{one_line(name)}" changed on {count(number, "item")}')
    if len(fields) > _MOST_FIELDS:
        more = count(len(fields) - _MOST_FIELDS, "more field")
        say(f"  and {more}; `{settings.command('changes', run.name)}` has all")


def totals(kinds: Counter[str], unchecked: int) -> str:
    text = ", ".join(f"{kinds[kind]:,} {kind}" for kind in ("added", "changed", "removed"))
    return text + (
        f"; {unchecked:,} not checked, since a page failed or was not reached" if unchecked else ""
    )


def change_line(change: Change, keys: Sequence[str], as_json: bool) -> str:
    if as_json:
        return json.dumps(vars(change))
    old, new = change.old or {}, change.new or {}
    key = ", ".join(f"{one_line(name)}={_cut(_value(new or old, name))}" for name in keys)
    fields = "; ".join(
        f"{one_line(name)}: {_difference(_value(old, name), _value(new, name))}" for name in change.fields
    )
    return "\t".join(filter(None, [change.change, change.url, key, fields]))


def _value(item: Item, name: str) -> str:
    return json.dumps(item[name], ensure_ascii=False) if name in item else "(none)"


def _difference(old: str, new: str) -> str:
    """Long values are shown from just before they part, or both could look the same."""
    alike = sum(takewhile(bool, map(str.__eq__, old, new)))
    if max(len(old), len(new)) > _LONGEST_VALUE and alike > _LONGEST_VALUE // 2:
        old, new = ("..." + text[alike - _LONGEST_VALUE // 3 :] for text in (old, new))
    return f"{_cut(old)} -> {_cut(new)}"


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 3] + "..."


def run_list(store: Store, name: str, as_json: bool) -> str:
    rows = [
        {
            "run": run.number,
            "started_at": datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds"),
            "complete": run.complete,
            "archive": storage.setup_of(store, run.id) is not None,
            "items": queries.item_count(store, run.id),
        }
        for run in store.runs(name)
    ]
    if as_json:
        return json.dumps(rows)
    return "\n".join(
        f"run {row['run']}\t{row['started_at']}\t{'complete' if row['complete'] else 'incomplete'}\t"
        f"{'archived' if row['archive'] else 'no archive'}\t{row['items']:,} items"
        for row in rows
    )
