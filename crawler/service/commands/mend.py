"""Replacing the selectors that have broken. This is a command of the feature `learning`."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from crawler.engine.run_hooks import health_of
from crawler.errors import Conflict, UsageError
from crawler.features.learning.spec_files import edited
from crawler.runtime.cluster import Cluster
from crawler.service.commands.reparse import Reparsed, reparse
from crawler.service.definition import Checks, Text
from crawler.service.repairs import BrokenSelector, described, find_repairs, last_healthy
from crawler.service.saved_definition import SavedDefinition, find_saved, save_standing, standing_in
from crawler.service.spec_saving import save_spec
from crawler.service.stored import archive_setup, find_stored
from crawler.spiders.loading import load_spider, spec_spider
from crawler.spiders.spider import Spider
from crawler.store.jobs import definitions
from crawler.store.open_run import OpenRun
from crawler.store.run_setup import RunSetup

__all__ = ["BrokenSelector", "Mended", "mend", "mend_definition"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mended:
    selectors: list[BrokenSelector]
    # None for a spec that has no file, and for a Python spider.
    spec: Path | None
    # With `apply`, the run that the mended spec has made of the archived pages.
    reparsed: Reparsed | None = None
    # False for a Python spider, which is never edited.
    is_spec: bool = True


def mend(
    cluster: Cluster,
    name: str,
    spec: Text | None = None,
    *,
    write: bool = False,
    apply: bool = False,
    run: int | None = None,
    from_run: int | None = None,
    on_result: Callable[[Mended], None] = lambda result: None,
) -> Mended:
    """Compare the archived pages of `run` with the values of `from_run`, by default the last healthy one.

    `on_result` is called even if the reparse fails or is held back, before the error is raised.
    """
    if spec and not str(spec).lower().endswith(".toml"):
        raise UsageError(f"{spec} is not a .toml spec; for a Python spider, give only the crawl's name")
    stored = find_stored(cluster, name, run)
    path = Path(spec) if spec else _spec_file(stored, _setup_with_spider(stored))
    spider = load_spider(path) if path else _spec_of_definition(cluster, name)
    return _mend(cluster, stored, spider, path, write, apply, from_run, on_result)


def mend_definition(
    cluster: Cluster,
    name: str,
    *,
    apply: bool,
    run: int | None,
    from_run: int | None,
    on_result: Callable[[Mended], None],
) -> Mended:
    """As `mend`, for the spec in the crawl's definition. No file is read or written."""
    stored, spider = find_stored(cluster, name, run), _spec_of_definition(cluster, name)
    if apply and not find_saved(cluster, name)[0]:
        raise Conflict(f'"{name}" has no definition any more; run its command once more')
    return _mend(cluster, stored, spider, None, False, apply, from_run, on_result)


def _mend(
    cluster: Cluster,
    stored: OpenRun,
    spider: Spider | None,
    path: Path | None,
    write: bool,
    apply: bool,
    from_run: int | None,
    on_result: Callable[[Mended], None],
) -> Mended:
    _setup_with_spider(stored)
    if apply and not spider:
        raise UsageError(
            "a Python spider is never edited; leave out --apply, edit it yourself, and then reparse"
        )
    healthy = from_run or last_healthy(stored)
    log.info("Comparing the pages of run %d with the values of run %d", stored.number, healthy)
    repairs, unchecked_parsers = find_repairs(stored, spider, healthy)
    for parser in unchecked_parsers:
        log.warning(
            'the two runs have no page of "%s" in common, so it was not checked; '
            "once its links work, crawl again and mend again",
            parser,
        )
    changes = [(one.path, one.new) for one in repairs if one.new]
    if (write or apply) and spider and changes:
        spider = spec_spider(spider.source.name, edited(spider.source.text, changes))
        if path:
            save_spec(path, spider.source.text)
    results = [Mended(list(map(described, repairs)), path, is_spec=bool(spider))]
    try:
        # The spec may have been mended before, and the run that it broke still be held back.
        is_healthy = (health := health_of(stored)) and health.is_healthy
        if spider and ((write and changes) or (apply and (changes or not is_healthy))):
            _give_to_workers(cluster, stored, spider, path)
            if apply:
                checks = Checks.from_json(stored.status.fields.checks if stored.status else "")
                reparse(
                    cluster,
                    stored.name,
                    path or spider,
                    run=None if stored.status else stored.number,
                    **asdict(checks),
                    on_result=lambda reparsed: results.append(replace(results[0], reparsed=reparsed)),
                )
    finally:
        on_result(results[-1])
    return results[-1]


def _setup_with_spider(stored: OpenRun) -> RunSetup:
    if not (setup := archive_setup(stored)).spider:
        raise Conflict(f'"{stored.name}" has no spider of its own, so it has no selectors to mend')
    return setup


def _spec_file(stored: OpenRun, setup: RunSetup) -> Path | None:
    if not setup.spider.lower().endswith(".toml"):
        return None
    # Whoever reads a notice may be in any folder.
    saved = standing_in(stored.store, stored.name)
    if saved and saved.spider.name == setup.spider and (original := saved.original_spider_file()):
        return original
    return Path(setup.spider_file())


def _spec_of_definition(cluster: Cluster, name: str) -> Spider | None:
    saved, _ = find_saved(cluster, name)
    return (
        spec_spider(saved.spider.name, saved.spider.text) if saved and saved.spider.kind == "spec" else None
    )


def _give_to_workers(cluster: Cluster, stored: OpenRun, spider: Spider, path: Path | None) -> None:
    """A worker that starts a scheduled run need not have the spec's file, or may have an older copy."""
    # If no file has the repair, a definition must stand to keep it.
    found, is_standing = find_saved(cluster, stored.name)
    if found and not (path or is_standing):
        save_standing(cluster, stored.store, stored.name, found)
    if (text := definitions.load(stored.store, stored.name)) and (
        saved := SavedDefinition.from_json(text)
    ).spider.kind == "spec":
        read_at, source = time.time(), replace(spider.source, name=saved.spider.name)
        # Without a host, no machine prefers its own file to this spec.
        is_original = path and path.resolve() == saved.original_spider_file()
        mended = replace(saved.with_spider(source, read_at), host=saved.host if is_original else "")
        definitions.swap(stored.store, stored.name, text, mended.to_json())
