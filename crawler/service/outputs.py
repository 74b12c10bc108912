"""Checking and writing a run's outputs."""

import glob
import logging
import os
from collections.abc import Iterator, Sequence
from types import ModuleType

from crawler.engine import run_hooks
from crawler.errors import UsageError
from crawler.export import check_output, export_run, is_folder, is_warc
from crawler.export.streams import is_stream
from crawler.export.table.address import is_table, refuse_other_urls
from crawler.model.record import Written
from crawler.service.definition import Definition
from crawler.service.plan import Plan
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


def check(crawl: str, targets: Sequence[str], mirror: str | None = None) -> None:
    """Refuse an output that could not be written."""
    for target in targets:
        if is_table(target):
            _tables().check(target, crawl)
        else:
            refuse_other_urls(target)
            check_output(target)
    if mirror:
        for hooks in run_hooks.of_all_features():
            hooks.check_output("mirror", mirror)


def check_for_crawl(definition: Definition, plan: Plan) -> None:
    check(plan.name, definition.outputs, definition.mirror)
    for target in definition.outputs:
        if is_warc(target) and not plan.options.archive:
            raise UsageError(f"{target} is for archived responses; add --archive")
        if is_folder(target) and not plan.options.content and plan.spider.source.kind == "site":
            raise UsageError(
                f"{target} is a folder for each page's content; add --content text, markdown or html"
            )


def exists(crawl: str, target: str) -> bool:
    """Whether writing this output may replace earlier data. One with {type} in its name is many files."""
    if is_table(target):
        return bool(_tables().exists(target, crawl))
    if is_stream(target):
        return False
    pattern = glob.escape(os.path.expanduser(target)).replace("{type}", "*")
    return any(
        os.path.isfile(path) or (os.path.isdir(path) and os.listdir(path)) for path in glob.iglob(pattern)
    )


def shown(target: str) -> str:
    """The output for a message, without any password."""
    return str(_tables().shown(target)) if is_table(target) else target


def _tables() -> ModuleType:
    # This imports SQLAlchemy, which would delay the start of a crawl that has no such output.
    from crawler.export.table import sync

    return sync


def absolute(target: str) -> str:
    return (
        target
        if target in ("", "-") or is_table(target)
        else os.path.join(os.getcwd(), os.path.expanduser(target))
    )


def save_for_accept(run: OpenRun, targets: Sequence[str], mirror: str | None) -> None:
    from crawler.store import publishing

    files = [absolute(target) for target in targets if not is_stream(target)]
    publishing.save_outputs(run.store, run.id, {"targets": files, "mirror": mirror and absolute(mirror)})


def write_saved(run: OpenRun, *, is_published: bool) -> list[Written]:
    """Write the outputs of a run that was held back, and then forget them. A table waits for publishing."""
    from crawler.store import publishing

    if not (saved := publishing.saved_outputs(run.store, run.id)):
        return []
    waiting = [target for target in saved["targets"] if is_table(target) and not is_published]
    targets = [target for target in saved["targets"] if target not in waiting]
    check(run.name, targets, saved["mirror"])
    written = list(write(run, targets, saved["mirror"]))
    publishing.save_outputs(run.store, run.id, {"targets": waiting, "mirror": None} if waiting else {})
    return written


def write(run: OpenRun, targets: Sequence[str], mirror: str | None = None) -> Iterator[Written]:
    """Yield each output once it is complete."""
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import snapshots

    may_remove = any(is_folder(one) or is_table(one) for one in targets) and run_hooks.proves_removals(run)
    with snapshots.snapshot(run.store, run.id) as snapshot:
        for target in targets:
            if is_table(target):
                yield Written(
                    shown(target),
                    _tables().write(target, snapshot, log.warning, may_remove=may_remove),
                    "item",
                )
            else:
                yield from export_run(target, snapshot, run.content, log.warning, may_remove=may_remove)
    if mirror:
        yield from filter(
            None, (one.write_output("mirror", mirror, run) for one in run_hooks.of_all_features())
        )
