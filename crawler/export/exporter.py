"""Decides whether an output is a folder, a stream or a file, and runs its format's writer."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from crawler.errors import CrawleryError, UsageError, suggestion
from crawler.export import atomic, by_type, streams
from crawler.export.folder import llms_txt, pages
from crawler.export.formats import FORMATS, Format
from crawler.export.saved_files import add_files
from crawler.export.source import Files, Rows, Source
from crawler.model.record import Written

if TYPE_CHECKING:
    from crawler.store.snapshots import Snapshot

T = TypeVar("T")
Warn = Callable[[str], None]


def is_folder(target: str) -> bool:
    """Whether this output gets a file for each page's content."""
    if target == "-" or _format_named_by(target):
        return False
    return target.endswith("/") or _is_index(target) or os.path.isdir(os.path.expanduser(target))


def _is_index(target: str) -> bool:
    """FOLDER/llms.txt stands for that folder with an index."""
    return os.path.basename(target) == llms_txt.NAME


def _folder_of(target: str) -> Path:
    return _real_path(os.path.dirname(target) if _is_index(target) else target)


def is_warc(target: str) -> bool:
    """Whether this output gets the archived responses instead of rows."""
    format = _format_named_by(target)
    return format is not None and format.holds_responses


def check_output(target: str) -> None:
    """Refuse, before a crawl starts, an output that could not be written at its end."""
    if by_type.is_by_type(target):
        by_type.check_pattern(target)
        if is_warc(target):
            raise UsageError(f'"{target}" would hold responses, which have no type; leave out {{type}}')
    with explaining_os_errors(target):
        if is_folder(target):
            if _is_index(target) and not os.path.dirname(target):
                raise UsageError(f"{target} is an index of a folder of pages; give it as FOLDER/{target}")
            pages.check(_folder_of(target))
            return
        format = _format_of(target)
        format.check_installed()
        if streams.is_stream(target):
            streams.check(target)
        else:
            atomic.check_replaceable(_real_path(target))
            format.check_replaceable(_real_path(target))


def export_run(
    target: str, run: "Snapshot", content: str | None, warn: Warn, *, may_remove: bool = False
) -> list[Written]:
    """Write a run's items, or its archive if the name asks for WARC.

    For a folder, `content` is the crawl's --content if that is known, and `may_remove` says whether the run
    can show that a page is gone.
    """
    if is_folder(target):
        check_output(target)
        with explaining_os_errors(target):
            count = pages.write(
                _folder_of(target), run, content, may_remove=may_remove, with_index=_is_index(target)
            )
            return [Written(target, count, "page")]
    if is_warc(target):
        return [Written(target, _write(target, Source(responses=run.responses)), "response")]
    if by_type.is_by_type(target):
        return _export_by_type(target, run, warn)
    return [Written(target, export(target, run.items, run.files, warn=warn), "item")]


def _export_by_type(pattern: str, run: "Snapshot", warn: Warn) -> list[Written]:
    targets = by_type.targets_by_type(pattern, run.item_types())
    # If one of the files cannot be replaced, none is.
    for target in (pattern, *targets.values()):
        check_output(target)
    written: list[Written] = []
    for type, target in targets.items():
        # The outputs share a folder, so the saved files go with the first.
        count = export(target, partial(run.items, type), list if written else run.files, warn=warn)
        written.append(Written(target, count, "item"))
    if not targets:
        warn(f"there are no items, so no {pattern} was written")
    for type, target in by_type.targets_by_type(pattern, run.previous_item_types()).items():
        if target not in targets.values() and _real_path(target).exists():
            warn(f'{target} was left as it was, since this run has no items of the type "{type}"')
    return written


def export(target: str, rows: Rows, files: Files = list, *, warn: Warn = Source.warn) -> int:
    """Write the rows to a file or a stream, and return how many were written."""
    if is_warc(target):
        raise UsageError(f'"{target}" would hold responses, not rows; end it with .jsonl or .csv')
    return _write(target, Source(rows, files, warn=lambda text: warn(f"{target}: {text}")))


def _write(target: str, source: Source) -> int:
    count = 0

    def counted(read: Callable[[], Iterable[T]]) -> Iterator[T]:
        """Count the rows or responses that the writer takes in its last pass, even if it stops early."""
        nonlocal count
        count = 0
        for value in read():
            yield value
            count += 1

    check_output(target)
    with explaining_os_errors(target):
        rows, responses = partial(counted, source.rows), partial(counted, source.responses)
        source = replace(source, rows=rows, responses=responses)
        if streams.is_stream(target):
            # A reader such as `head` closes the pipe once it has enough, which is not a failure.
            with suppress(BrokenPipeError), streams.open_stream(target) as output:
                _format_of(target).write(output, source)
        else:
            _write_file(target, source)
        return count


def _write_file(target: str, source: Source) -> None:
    path, format = _real_path(target), _format_of(target)
    atomic.remove_abandoned(path.parent)
    with atomic.atomic_write(path) as output:
        format.write(output, replace(source, temporary_folder=path.parent))
        # The saved files go first, so that no item ever refers to a file that is missing.
        add_files(Path(target).expanduser().parent, source.files)
        format.before_replace(path)


def _format_named_by(target: str) -> Format | None:
    return next((FORMATS[extension] for extension in FORMATS if target.lower().endswith(extension)), None)


def _format_of(target: str) -> Format:
    if format := _format_named_by(target):
        return format
    if streams.is_stream(target):
        return FORMATS[".jsonl"]
    hint = suggestion("".join(Path(target).suffixes[-2:]).lower(), FORMATS)
    raise UsageError(
        f'cannot tell the format of "{target}": end it with one of {", ".join(FORMATS)}, '
        f'or with "/" for a folder, or give "-" for standard output{hint}'
    )


def _real_path(target: str) -> Path:
    # An export through a symbolic link replaces what the link points to, and keeps the link.
    return Path(os.path.realpath(os.path.expanduser(target)))


@contextmanager
def explaining_os_errors(target: str, flag: str = "-o") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "standard output" if target == "-" else f'"{target}"'
        reason = error.strerror or str(error)
        raise CrawleryError(
            f"cannot write {name}: {reason}; put that right, or give another {flag}"
        ) from None
