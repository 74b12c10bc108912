"""A run's exports and saved files, for a caller who cannot name a path."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

from crawler import export
from crawler.errors import NotFound, UsageError
from crawler.export.formats import FORMATS
from crawler.model.record import Referrer
from crawler.runtime.cluster import Cluster
from crawler.service import outputs
from crawler.service.call_warnings import log_again
from crawler.service.queries.results import failed
from crawler.service.stored import archive_setup, find_published
from crawler.store.open_run import OpenRun
from crawler.store.snapshots import snapshot

# These two are folders: one with a file for each page's content, and a mirror.
_ZIPPED = ("content.zip", "mirror.zip")
EXPORT_FORMATS = (*(extension.removeprefix(".") for extension in FORMATS), *_ZIPPED)


def open_export(
    cluster: Cluster, name: str, format: str, *, run: int | None, pages: bool
) -> tuple[str, IO[bytes]]:
    """Returns a name for the export, and its file, which is gone once it is closed."""
    if format not in EXPORT_FORMATS:
        raise UsageError(f"the format must be one of: {', '.join(EXPORT_FORMATS)}")
    stored = find_published(cluster, name, run)
    file_name, warnings = f"{name}-{stored.number}{'-pages' if pages else ''}.{format}", list[str]()
    with (
        tempfile.TemporaryDirectory(prefix="crawlery-") as folder,
        snapshot(stored.store, stored.id) as taken,
    ):
        target = os.path.join(folder, f"export.{format}")
        if pages and (format in _ZIPPED or export.is_warc(target)):
            raise UsageError(f"the format {format} holds responses, so it cannot hold the records of pages")
        if format in _ZIPPED:
            _write_folder(stored, format, unpacked := os.path.join(folder, "unpacked", ""))
            shutil.make_archive(target.removesuffix(".zip"), "zip", unpacked)
        elif export.is_warc(target):
            archive_setup(stored)
            export.export_run(target, taken, None, warnings.append)
        else:
            export.export(target, taken.pages if pages else taken.items, warn=warnings.append)
        log_again(warning.replace(target, file_name) for warning in warnings)
        return file_name, open(target, "rb")


def open_failures(cluster: Cluster, name: str, run: int) -> tuple[str, IO[bytes]]:
    """As `open_export`, for a CSV file of the failures, with a row for each page that links to one."""

    def rows() -> Iterator[str]:
        for one in failed(cluster, name, run=run):
            row = {"url": one.url, "reason": one.reason, "status": one.status, "detail": one.detail}
            for url, href in one.referrers or [Referrer("", None)]:
                yield json.dumps(row | {"linked_from": url, "written_as": href})

    with tempfile.TemporaryDirectory(prefix="crawlery-") as folder:
        export.export(target := os.path.join(folder, "failures.csv"), rows)
        return f"{name}-{run}-failures.csv", open(target, "rb")


def _write_folder(stored: OpenRun, format: str, folder: str) -> None:
    os.mkdir(folder)
    targets, mirror = ([], folder) if format == "mirror.zip" else ([folder], None)
    list(outputs.write(stored, targets, mirror))


def saved_file(cluster: Cluster, name: str, file: str, *, run: int | None) -> bytes:
    """`file` is its name in an item."""
    stored = find_published(cluster, name, run)
    with snapshot(stored.store, stored.id) as taken:
        if not taken.has_file(file):
            raise NotFound(f'run {stored.number} of "{name}" has saved no file of that name')
        return taken.file(file)
