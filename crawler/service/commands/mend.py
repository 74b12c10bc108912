"""Replacing the selectors that have broken. This is a command of the feature `learning`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, NotFound, UsageError
from crawler.features.learning.mending.evidence import Evidence, RunPages
from crawler.features.learning.mending.mend import mend_python, mend_spec, unreached
from crawler.features.learning.spec_files import as_toml, edited
from crawler.options import Options, validate_options
from crawler.runtime.cluster import Cluster
from crawler.service.definition import Text
from crawler.service.spec_saving import save_spec
from crawler.service.stored import archive_setup, find_stored, run_numbered
from crawler.spiders.loading import load_spider
from crawler.spiders.spec.page_types import SpecSpider
from crawler.store import snapshots
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class Mended:
    selectors: list[BrokenSelector]
    # None for a Python spider, which is never edited.
    spec: Path | None


def mend(
    cluster: Cluster,
    name: str,
    spec: Text | None = None,
    *,
    write: bool = False,
    run: int | None = None,
    from_run: int | None = None,
) -> Mended:
    """Compare the archived pages of `run` with the values of `from_run`, by default the last healthy one."""
    if spec and not str(spec).lower().endswith(".toml"):
        raise UsageError(f"{spec} is not a .toml spec; for a Python spider, give only the crawl's name")
    stored = find_stored(cluster, name, run)
    setup = archive_setup(stored)
    if not setup.spider:
        raise Conflict(f'"{name}" has no spider of its own, so it has no selectors to mend')
    spec = spec or (setup.spider_file() if setup.spider.lower().endswith(".toml") else None)
    path = Path(spec) if spec else None
    spider = load_spider(path) if path else None
    options = Options(
        **validate_options((spider.options if spider else {}) | setup.given_options, "the run's options")
    )
    healthy = run_numbered(stored.store.runs(name), name, from_run or _last_healthy(stored))
    log.info("Comparing the pages of run %d with the values of run %d", stored.number, healthy.number)
    with (
        snapshots.snapshot(stored.store, healthy.id) as old,
        snapshots.snapshot(stored.store, stored.id) as new,
    ):
        evidence = Evidence(RunPages(old, options), RunPages(new, options))
        repairs = list(
            mend_spec(spider, evidence) if isinstance(spider, SpecSpider) else mend_python(evidence)
        )
    for parser in unreached(evidence):
        log.warning(
            'the two runs have no page of "%s" in common, so it was not checked; '
            "once its links work, crawl again and mend again",
            parser,
        )
    if write and spider and path and (changes := [(one.path, one.new) for one in repairs if one.new]):
        save_spec(path, edited(spider.source.text, changes))
    selectors = []
    for one in repairs:
        before, after = (as_toml(selector) if selector else None for selector in (one.old, one.new))
        selectors.append(
            BrokenSelector(
                one.name, before, after, one.note, one.confirmed, one.checked, one.samples, one.finds_links
            )
        )
    return Mended(selectors, path)


def _last_healthy(stored: OpenRun) -> int:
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
