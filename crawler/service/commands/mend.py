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
from crawler.service.saved_definition import SavedDefinition, standing_in
from crawler.service.spec_saving import save_spec
from crawler.service.stored import archive_setup, find_stored
from crawler.spiders.loading import load_spider
from crawler.store.jobs import definitions
from crawler.store.open_run import OpenRun
from crawler.store.run_setup import RunSetup

__all__ = ["BrokenSelector", "Mended", "mend"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mended:
    selectors: list[BrokenSelector]
    # None for a Python spider, which is never edited.
    spec: Path | None
    # With `apply`, the run that the mended spec has made of the archived pages.
    reparsed: Reparsed | None = None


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
    setup = archive_setup(stored)
    if not setup.spider:
        raise Conflict(f'"{name}" has no spider of its own, so it has no selectors to mend')
    path = Path(spec) if spec else _spec_file(stored, setup)
    if apply and not path:
        raise UsageError(
            "a Python spider is never edited; leave out --apply, edit it yourself, and then reparse"
        )
    spider, healthy = load_spider(path) if path else None, from_run or last_healthy(stored)
    log.info("Comparing the pages of run %d with the values of run %d", stored.number, healthy)
    repairs, unchecked_parsers = find_repairs(stored, spider, healthy)
    for parser in unchecked_parsers:
        log.warning(
            'the two runs have no page of "%s" in common, so it was not checked; '
            "once its links work, crawl again and mend again",
            parser,
        )
    changes = [(one.path, one.new) for one in repairs if one.new]
    if (write or apply) and spider and path and changes:
        save_spec(path, edited(spider.source.text, changes))
    results = [Mended(list(map(described, repairs)), path)]
    try:
        # The spec may have been mended before, and the run that it broke still be held back.
        is_healthy = (health := health_of(stored)) and health.is_healthy
        if path and ((write and changes) or (apply and (changes or not is_healthy))):
            _give_to_workers(stored, path)
            if apply:
                checks = Checks.from_json(stored.status.fields.checks if stored.status else "")
                reparse(
                    cluster,
                    name,
                    path,
                    run=run,
                    **asdict(checks),
                    on_result=lambda reparsed: results.append(replace(results[0], reparsed=reparsed)),
                )
    finally:
        on_result(results[-1])
    return results[-1]


def _spec_file(stored: OpenRun, setup: RunSetup) -> Path | None:
    if not setup.spider.lower().endswith(".toml"):
        return None
    # Whoever reads a notice may be in any folder.
    saved = standing_in(stored.store, stored.name)
    if saved and saved.spider.name == setup.spider and (original := saved.original_spider_file()):
        return original
    return Path(setup.spider_file())


def _give_to_workers(stored: OpenRun, path: Path) -> None:
    """A worker that starts a scheduled run need not have the spec's file, or may have an older copy."""
    if (text := definitions.load(stored.store, stored.name)) and (
        saved := SavedDefinition.from_json(text)
    ).spider.kind == "spec":
        read_at, source = time.time(), replace(load_spider(path).source, name=saved.spider.name)
        # Without a host, no machine prefers its own file to this spec.
        is_original = path.resolve() == saved.original_spider_file()
        mended = replace(saved.with_spider(source, read_at), host=saved.host if is_original else "")
        definitions.swap(stored.store, stored.name, text, mended.to_json())
