"""The lines of a summary that say which items were left out, and how many files came with them."""

from typing import TYPE_CHECKING

from crawler.cli.output import print_stderr
from crawler.errors import suggestion
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.reasons import Reason
from crawler.wording import pluralize

if TYPE_CHECKING:
    from crawler.store.store import Store

_SAMPLED_ITEMS = 200


def print_item_notes(store: "Store", run: Run, status: Status) -> None:
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import queries

    if files := status.reasons["done"].get(Reason.FILE):
        print_stderr(f"  Downloaded {pluralize(files, 'file')} for the items.")
    if assets := status.reasons["done"].get(Reason.ASSET):
        print_stderr(
            f"  Of those done, {assets:,} were not pages of the crawl, but something that they refer to."
        )
    key = run.config.options.item_key
    if status.duplicate_items:
        count = pluralize(status.duplicate_items, "item")
        print_stderr(f"  Left out {count} with the same {' and '.join(key)} as another.")
    if key and (keyless := queries.keyless_item_count(store, run.id)):
        _, fields = queries.field_coverage(store, run.id, _SAMPLED_ITEMS)
        hint = next((suggestion(name, fields) for name in key if name not in fields), "")
        print_stderr(
            f"  Kept {pluralize(keyless, 'item')} with no {' or no '.join(key)}, "
            f"which --item-key cannot tell apart{hint or '.'}"
        )
