"""The repairs that `mend` and notices propose. This belongs to the feature `learning`."""

from collections.abc import Sequence
from dataclasses import dataclass

from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, NotFound
from crawler.features.learning.mending.evidence import Evidence, RunPages
from crawler.features.learning.mending.mend import mend_python, mend_spec, unreached
from crawler.features.learning.mending.repairs import Repair
from crawler.features.learning.spec_files import as_toml
from crawler.options import Options, validate_options
from crawler.runtime.cluster import Cluster
from crawler.service.saved_definition import find_saved
from crawler.service.stored import archive_setup, run_numbered
from crawler.spiders.spec.page_types import SpecSpider
from crawler.spiders.spider import Spider
from crawler.store import snapshots
from crawler.store.open_run import OpenRun


@dataclass(frozen=True)
class BrokenSelector:
    name: str
    # As TOML. `new` is None if it cannot be mended, and `note` then says why.
    old: str | None
    new: str | None
    note: str
    # On how many of the checked pages the new one gives the right values.
    confirmed: int
    checked: int
    # Each has a page's URL, its old value and its new one.
    samples: Sequence[tuple[str, object, object]]
    finds_links: bool


def proposed_repairs(cluster: Cluster, stored: OpenRun) -> tuple[list[BrokenSelector], bool]:
    """What `mend` would propose, on a machine that need not have the spider, and whether that is a spec."""
    saved, _ = find_saved(cluster, stored.name)
    if not (saved and (saved.spider_target or saved.spider.kind == "spec")):
        return [], False
    spider = SpecSpider(saved.spider) if saved.spider.kind == "spec" else None
    return list(map(described, find_repairs(stored, spider, last_healthy(stored))[0])), bool(spider)


def find_repairs(stored: OpenRun, spider: Spider | None, healthy_run: int) -> tuple[list[Repair], list[str]]:
    """Also return the parsers that could not be checked."""
    given_options = archive_setup(stored).given_options
    options = Options(
        **validate_options((spider.options if spider else {}) | given_options, "the run's options")
    )
    healthy = run_numbered(stored.store.runs(stored.name), stored.name, healthy_run)
    with (
        snapshots.snapshot(stored.store, healthy.id) as old,
        snapshots.snapshot(stored.store, stored.id) as new,
    ):
        evidence = Evidence(RunPages(old, options), RunPages(new, options))
        repairs = list(
            mend_spec(spider, evidence) if isinstance(spider, SpecSpider) else mend_python(evidence)
        )
    return repairs, list(unreached(evidence))


def described(one: Repair) -> BrokenSelector:
    before, after = (as_toml(selector) if selector else None for selector in (one.old, one.new))
    return BrokenSelector(
        one.name, before, after, one.note, one.confirmed, one.checked, one.samples, one.finds_links
    )


def last_healthy(stored: OpenRun) -> int:
    if not (health := health_of(stored)):
        raise Conflict(
            f'run {stored.number} of "{stored.name}" has not finished; name an earlier run with --from'
        )
    if not health.baseline:
        raise NotFound(
            f'"{stored.name}" has no healthy run before run {stored.number}, '
            "so its right values are not known; "
            "`crawlery learn` finds selectors from examples"
        )
    return health.baseline.run
