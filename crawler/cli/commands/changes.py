import json
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from click import option

from crawler.cli import flags
from crawler.cli.flag_groups import reader_flags
from crawler.cli.output import print_stderr, print_stdout
from crawler.cli.summary import format_change_totals
from crawler.runtime.cluster import Cluster
from crawler.service.queries import changes as service
from crawler.wording import one_line

_MAX_VALUE_LENGTH = 60


@flags.crawl_name
@flags.as_json
@flags.key_fields
@option(
    "--ignore",
    multiple=True,
    metavar="FIELD",
    help="A difference in this field is no change. May be repeated.",
)
@option(
    "--from",
    "from_run",
    type=int,
    metavar="N",
    help="The older run. Default: the one that was published before --to.",
)
@option("--to", "to_run", type=int, metavar="N", help="The newer run. Default: the published one.")
@reader_flags
def changes(cluster: Cluster, name: str, as_json: bool, **given: Any) -> None:
    found = service.changes(cluster, name, **given)
    for change in found:
        print_stdout(change_line(change, found.keys, as_json))
    totals = format_change_totals(found.totals, found.unchecked)
    print_stderr(f"From run {found.from_run} to run {found.to_run}: {totals}")


def change_line(change: service.Change, keys: Sequence[str], as_json: bool) -> str:
    if as_json:
        return json.dumps(vars(change))
    old, new = change.old or {}, change.new or {}
    key = ", ".join(f"{one_line(name)}={_truncate(_field_text(new or old, name))}" for name in keys)
    fields = "; ".join(
        f"{one_line(name)}: {_difference(_field_text(old, name), _field_text(new, name))}"
        for name in change.fields
    )
    return "\t".join(filter(None, [change.change, change.url, key, fields]))


def _field_text(item: dict[str, Any], name: str) -> str:
    return json.dumps(item[name], ensure_ascii=False) if name in item else "(none)"


def _difference(old: str, new: str) -> str:
    """Long values are shown from just before their first difference, so that truncation cannot hide it."""
    prefix_length = sum(takewhile(bool, map(str.__eq__, old, new)))
    if max(len(old), len(new)) > _MAX_VALUE_LENGTH and prefix_length > _MAX_VALUE_LENGTH // 2:
        old, new = ("..." + text[prefix_length - _MAX_VALUE_LENGTH // 3 :] for text in (old, new))
    return f"{_truncate(old)} -> {_truncate(new)}"


def _truncate(text: str) -> str:
    return text if len(text) <= _MAX_VALUE_LENGTH else text[: _MAX_VALUE_LENGTH - 3] + "..."
