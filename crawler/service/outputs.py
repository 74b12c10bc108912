"""Checking an output, and writing a whole run to it. jobs/ does that for a definition's outputs."""

import glob
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from types import ModuleType
from zoneinfo import ZoneInfo

from crawler.engine import run_hooks
from crawler.errors import UsageError
from crawler.export import check_output, export_run, is_folder, is_warc, s3
from crawler.export.by_type import targets_by_type
from crawler.export.streams import is_stream
from crawler.model.delivery import Destination, Kind
from crawler.model.record import Written
from crawler.runtime.variables import expand
from crawler.service.definition import Definition
from crawler.service.destinations import absolute, is_url, kind_of, shown
from crawler.service.plan import Plan
from crawler.store.open_run import OpenRun

log = logging.getLogger(__name__)


def check(crawl: str, targets: Sequence[str], mirror: str | None = None) -> None:
    """Refuse an output that could not be written."""
    for target in targets:
        match kind_of(target):
            case Kind.TABLE:
                _tables().check(expand(target), crawl)
            case Kind.S3:
                s3.check(s3.read_address(expand(target)))
            case Kind.WEBHOOK:
                raise UsageError(
                    "this command posts to no webhook of its own; give that to `crawlery export`"
                )
            case _:
                check_output(target)
    if mirror:
        for hooks in run_hooks.of_all_features():
            hooks.check_output("mirror", mirror)


def check_destination(crawl: str, destination: Destination) -> None:
    """Try one that is a URL. `check_for_crawl` tries the others."""
    if destination.kind == Kind.WEBHOOK:
        from crawler.service import webhooks

        webhooks.check(crawl, destination)
    elif destination.kind in (Kind.TABLE, Kind.S3):
        from crawler.service.guarded_outputs import target_of

        check(crawl, [target_of(destination)])


def check_for_crawl(definition: Definition, plan: Plan) -> None:
    check(plan.name, [one for one in definition.outputs if not is_url(one)], definition.mirror)
    for target in definition.outputs:
        if needs_archive(target) and not plan.options.archive:
            raise UsageError(f"{shown(target)} is for archived responses; add --archive")
        if (
            not is_url(target)
            and is_folder(target)
            and not plan.options.content
            and plan.spider.source.kind == "site"
        ):
            raise UsageError(
                f"{target} is a folder for each page's content; add --content text, markdown or html"
            )


def needs_archive(target: str) -> bool:
    return kind_of(target) in (Kind.FILE, Kind.S3) and is_warc(shown(target))


def exists(crawl: str, target: str) -> bool:
    """Whether writing this output may replace earlier data. One with {type} in its name is many files."""
    match kind_of(target):
        case Kind.TABLE:
            return bool(_tables().exists(expand(target), crawl))
        case Kind.S3:
            return s3.exists(s3.read_address(expand(target)))
    if is_stream(target):
        return False
    pattern = glob.escape(os.path.expanduser(target)).replace("{type}", "*")
    return any(
        os.path.isfile(path) or (os.path.isdir(path) and os.listdir(path)) for path in glob.iglob(pattern)
    )


def real_paths(target: str, types: Iterable[str]) -> set[str]:
    """Its own real path and, if it has {type} in its name, that of the file for each type."""
    return set(map(os.path.realpath, [target, *targets_by_type(target, types).values()]))


def _tables() -> ModuleType:
    # This imports SQLAlchemy, which would delay the start of a crawl that has no such output.
    from crawler.export.table import sync

    return sync


def save_for_accept(run: OpenRun, targets: Sequence[str], mirror: str | None) -> None:
    from crawler.store import publishing

    files = [absolute(target) for target in targets if not is_stream(target)]
    publishing.save_outputs(run.store, run.id, {"targets": files, "mirror": mirror and absolute(mirror)})


def write_saved(run: OpenRun, *, is_published: bool) -> list[Written]:
    """Write the outputs of a run that was held back, and then forget them. A URL waits for publishing."""
    from crawler.store import publishing

    if not (saved := publishing.saved_outputs(run.store, run.id)):
        return []
    waiting = [target for target in saved["targets"] if is_url(target) and not is_published]
    targets = [target for target in saved["targets"] if target not in waiting]
    check(run.name, targets, saved["mirror"])
    written = list(write(run, targets, saved["mirror"]))
    publishing.save_outputs(run.store, run.id, {"targets": waiting, "mirror": None} if waiting else {})
    return written


def write(
    run: OpenRun,
    targets: Sequence[str],
    mirror: str | None = None,
    check_still_wanted: Callable[[], None] = lambda: None,
) -> Iterator[Written]:
    """Yield each output once it is complete. `check_still_wanted` may raise, to leave a table as it was."""
    # SQLAlchemy takes a quarter of a second to import, which would delay the start of a crawl.
    from crawler.store import snapshots

    may_remove = any(is_url(one) or is_folder(one) for one in targets) and run_hooks.proves_removals(run)
    with snapshots.snapshot(run.store, run.id) as snapshot:
        for target in targets:
            match kind_of(target):
                case Kind.TABLE:
                    count = _tables().write(
                        expand(target),
                        snapshot,
                        log.warning,
                        may_remove=may_remove,
                        check_still_wanted=check_still_wanted,
                    )
                    yield Written(shown(target), count, "item")
                case Kind.S3:
                    day = _local_time(run, snapshot.row.due_at or snapshot.row.started_at).date()
                    yield from s3.write(
                        s3.read_address(expand(target)).of_run(run.number, day), snapshot, log.warning
                    )
                case _:
                    yield from export_run(target, snapshot, run.content, log.warning, may_remove=may_remove)
    if mirror:
        yield from filter(
            None, (one.write_output("mirror", mirror, run) for one in run_hooks.of_all_features())
        )


def _local_time(run: OpenRun, moment: float) -> datetime:
    """In the schedule's time zone. In any other, two nights could have one date when the clocks change."""
    from crawler.store.jobs.definitions import schedule_of

    schedule = schedule_of(run.store, run.name)
    return datetime.fromtimestamp(moment, ZoneInfo(schedule.timezone) if schedule else UTC)
