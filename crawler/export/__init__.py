"""Exports: rows of JSON to a file, a folder or a stream, in the format that the name asks for."""

import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from crawler.errors import CrawleryError, UsageError, require_extra, suggestion
from crawler.export import atomic, folder, sqlite_file, streams, text_formats
from crawler.export.columns import Rows
from crawler.export.saved_files import Files, add_files

if TYPE_CHECKING:
    from crawler.store.queries import Snapshot

__all__ = ["check_output", "export", "export_run", "is_folder", "is_warc"]

_TEXT_FORMATS = {
    ".jsonl": text_formats.write_json_lines,
    ".json": text_formats.write_json,
    ".csv": text_formats.write_csv,
}
EXTENSIONS = (*_TEXT_FORMATS, *(f"{text}.gz" for text in _TEXT_FORMATS), ".parquet", ".sqlite")
# These hold the archive, where the others hold rows.
_WARC = (".warc", ".warc.gz")


def is_folder(target: str) -> bool:
    """Whether this output gets a file for each page's content."""
    if target == "-" or (not target.endswith("/") and target.lower().endswith(EXTENSIONS + _WARC)):
        return False
    return target.endswith("/") or os.path.isdir(os.path.expanduser(target))


def is_warc(target: str) -> bool:
    return target.lower().endswith(_WARC)


def check_output(target: str) -> None:
    """Refuse, before a crawl starts, an output that could not be written at its end."""
    with _reporting(target):
        if is_folder(target):
            folder.check(_real(target))
        elif streams.is_stream(target):
            _extension(target, default=".jsonl")
            streams.check(target)
        else:
            _check_file(_real(target), _extension(target))


def export_run(target: str, run: "Snapshot", content: str | None = None) -> tuple[int, str]:
    """Write a run's items, or its archive if the name asks for WARC. Returns how many, and of what."""
    if not is_warc(target):
        return export(target, run.items, run.files, content=content), "page" if is_folder(target) else "item"
    from crawler.archive.warc import write_warc

    check_output(target)
    compress = target.lower().endswith(".gz")
    with _reporting(target):
        if streams.is_stream(target):
            with streams.opened(target) as output:
                return write_warc(output, run.responses, compress=compress), "response"
        atomic.sweep(_real(target).parent)
        with atomic.whole_file(_real(target)) as output:
            return write_warc(output, run.responses, compress=compress), "response"


def export(target: str, rows: Rows, files: Files = lambda: iter(()), *, content: str | None = None) -> int:
    """Write the rows, and say how many were written.

    `rows` gives JSON objects as text. It may be called twice, and must give the same both times.
    `content` is the crawl's --content, if known; it names the files of a folder.
    """
    if is_warc(target):
        raise UsageError(f'"{target}" would hold responses, not rows; end it with .jsonl or .csv')
    check_output(target)
    with _reporting(target):
        if is_folder(target):
            return folder.write_folder(_real(target), rows, files, content)
        if streams.is_stream(target):
            return _export_to_stream(target, rows)
        path, extension = _real(target), _extension(target)
        atomic.sweep(path.parent)
        with atomic.whole_file(path) as output:
            count = _write(output, extension, rows, scratch=path.parent)
            # Before the file appears, so that no item refers to a file that is missing.
            add_files(Path(target).expanduser().parent, files)
            if extension == ".sqlite":
                sqlite_file.retire(path)
        return count


def _export_to_stream(target: str, rows: Rows) -> int:
    count = 0

    def counted() -> Iterator[str]:
        nonlocal count
        count = 0
        for row in rows():
            yield row
            count += 1

    # A reader such as `head` leaves once it has enough, which is no failure.
    with suppress(BrokenPipeError), streams.opened(target) as output:
        _write(output, _extension(target, default=".jsonl"), counted, scratch=None)
    return count


def _write(output: IO[bytes], extension: str, rows: Rows, scratch: Path | None) -> int:
    if extension == ".sqlite":
        return sqlite_file.write_sqlite(output, rows, scratch)
    if extension == ".parquet":
        from crawler.export.parquet import write_parquet

        return write_parquet(output, rows)
    write: Callable[[IO[bytes], Rows], int] = _TEXT_FORMATS[extension.removesuffix(".gz")]
    if not extension.endswith(".gz"):
        return write(output, rows)
    # With no name and no time in its header, the same rows give the same bytes.
    with gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=output, mtime=0) as compressed:
        return write(cast(IO[bytes], compressed), rows)


def _extension(target: str, default: str | None = None) -> str:
    extension = next((known for known in EXTENSIONS + _WARC if target.lower().endswith(known)), default)
    if extension is None:
        close = suggestion("".join(Path(target).suffixes[-2:]).lower(), EXTENSIONS + _WARC)
        raise UsageError(
            f'cannot tell the format of "{target}": end it with .jsonl, .json or .csv (each may add .gz), '
            f'.parquet, .sqlite or .warc.gz, or with "/" for a folder, or give "-" for standard output{close}'
        )
    if extension == ".parquet":
        require_extra("parquet", "pyarrow", "A Parquet export")
    return extension


def _check_file(path: Path, extension: str) -> None:
    atomic.check_replaceable(path)
    if extension == ".sqlite":
        sqlite_file.check_replaceable(path)


def _real(target: str) -> Path:
    # An export through a symbolic link replaces what the link points to, and keeps the link.
    return Path(os.path.realpath(os.path.expanduser(target)))


@contextmanager
def _reporting(target: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = "standard output" if target == "-" else f'"{target}"'
        reason = error.strerror or str(error)
        raise CrawleryError(f"cannot write {name}: {reason}; put that right, or give another -o") from None
