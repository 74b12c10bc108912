"""How a run has ended, with examples of what went wrong."""

from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from crawler.engine import run_hooks
from crawler.engine.run_hooks import Section
from crawler.errors import suggestion
from crawler.frontier.redis.runs import Run
from crawler.frontier.redis.status import Status
from crawler.model.record import Record, StoreError
from crawler.model.rendering import FAILED_LOAD
from crawler.options import Options
from crawler.parsing.recognising.script_shells import SHELL_DETAIL
from crawler.reasons import Reason
from crawler.runtime.cluster import Cluster
from crawler.service.queries.status import CrawlStatus, full_status
from crawler.store import queries
from crawler.store.publishing import count_kept
from crawler.store.store import Store

_MAX_EXAMPLES = 5
_SAMPLED_ITEMS = 2000
_SAMPLED_PAGES = 1000


@dataclass
class Summary:
    status: CrawlStatus
    options: Options = field(repr=False)
    # The first request that was dropped as a duplicate although it differed.
    differing_url: str
    # What the features add.
    sections: list[Section]
    # The fields below stay empty if the result store cannot be read.
    # The first failure for each of the commonest reasons.
    failures: list[Record] = field(default_factory=list)
    # By reason, some of the links that were left alone because they log out or change something.
    action_links: dict[str, list[str]] = field(default_factory=dict)
    # Some of the requests that a reparse could not answer, and the first page that a browser cut short.
    not_archived: list[Record] = field(default_factory=list)
    cut_short: list[Record] = field(default_factory=list)
    # How many items it has kept from earlier runs, since it could not check them.
    kept_items: int = 0
    oldest_kept_from: int | None = None
    # How many items lack their --item-key, and a hint if one of its names looks mistyped.
    keyless_items: int = 0
    key_hint: str = ""
    # Most pages have scripts and almost no text.
    needs_rendering: bool = False
    # Something that a rendered page could not load.
    failed_load: str | None = None
    # For each field that is mostly empty: how many of the sampled items have it, and how many have it filled.
    sparse_fields: dict[str, tuple[int, int]] = field(default_factory=dict)


def summarise(cluster: Cluster, run: Run, status: Status) -> Summary:
    live = cluster.live(run, status)
    sections = [one for hooks in run_hooks.of_all_features() if (one := hooks.summary(live))]
    summary = Summary(
        full_status(cluster, run, status), run.config.options, status.fields.differing_url, sections
    )
    # A step that cannot work without the result store reports the error itself.
    with suppress(StoreError):
        _add_requests(summary, cluster.store_of(run), run)
        _add_items(summary, cluster.store_of(run), run)
    return summary


def _add_requests(summary: Summary, store: Store, run: Run) -> None:
    reasons = summary.status.reasons
    for reason in islice(reasons["failed"], _MAX_EXAMPLES):
        summary.failures += islice(queries.failures(store, run.id, reason), 1)
    for reason in (Reason.LOGS_OUT, Reason.CHANGES_SITE):
        if reason in (summary.status.not_followed or ()):
            summary.action_links[reason] = queries.refused_urls(store, run.id, reason, _MAX_EXAMPLES)
    if Reason.NOT_ARCHIVED in reasons["skipped"]:
        summary.not_archived = queries.first_with_reason(store, run.id, Reason.NOT_ARCHIVED, _MAX_EXAMPLES)
    if Reason.CUT_SHORT in reasons["done"]:
        summary.cut_short = queries.first_with_reason(store, run.id, Reason.CUT_SHORT, 1)
    details = queries.sampled_details(store, run.id, _SAMPLED_PAGES)
    summary.needs_rendering = bool(details) and details.count(SHELL_DETAIL) >= len(details) / 2
    summary.failed_load = next((one for one in details if one and one.startswith(FAILED_LOAD)), None)


def _add_items(summary: Summary, store: Store, run: Run) -> None:
    summary.kept_items, summary.oldest_kept_from = count_kept(store, run.id)
    # A mostly empty field suggests a wrong selector. The built-in spider has none that a user could fix.
    key, has_selectors = summary.options.item_key, run.config.spider.kind != "site"
    _, fields = queries.field_coverage(store, run.id, _SAMPLED_ITEMS if key or has_selectors else 0)
    if key:
        summary.keyless_items = queries.keyless_item_count(store, run.id)
        summary.key_hint = next((suggestion(name, fields) for name in key if name not in fields), "")
    if has_selectors:
        summary.sparse_fields = {
            name: (having, filled) for name, (having, filled) in fields.items() if filled < having / 2
        }
