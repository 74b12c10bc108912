"""Writing a run's archive to a folder. Each file is replaced whole, and only if it has changed.

A file is removed only once its page has gone from the site.
"""

import errno
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.features.mirror.rewriting import Rewriter
from crawler.features.mirror.saved_responses import SavedResponses
from crawler.frontier.identity import IdentityRules

if TYPE_CHECKING:
    from crawler.store.snapshots import Snapshot

# This is the mirror's manifest. It marks a folder as a mirror, whose files a later mirror may replace.
MARKER = ".crawlery-mirror"

_HEADING = "Crawlery wrote this mirror, and its next mirror here may replace any file."
# No part of a path that names.py makes begins with a dot, so none can lead out of the folder.
_OWN_NAME = re.compile(r"[^./\s\0][^/\s\0]*(/[^./\s\0][^/\s\0]*)+")


@dataclass(frozen=True)
class Mirrored:
    files: int
    changed: int
    # The file of the first seed.
    start: Path | None
    # Whether the run asked for anything that its pages load.
    has_assets: bool


def check_folder(folder: Path) -> None:
    """Raise an error if a mirror could not be written here, or might replace someone's files."""
    if folder.exists() and not folder.is_dir():
        raise OSError(errno.ENOTDIR, "it is a file")
    atomic.check_writable(next(one for one in (folder, *folder.parents) if one.exists()))
    if (
        folder.exists()
        and not (folder / MARKER).exists()
        and any(not one.name.startswith(".") for one in folder.iterdir())
    ):
        raise CrawleryError(
            f'"{folder}" has files that no mirror wrote; give --mirror a new or an empty folder'
        )


def write(folder: Path, run: "Snapshot", rules: IdentityRules, *, may_remove: bool) -> Mirrored:
    # This imports SQLAlchemy, and the folder is checked before the crawl starts.
    from crawler.export.manifest import lines_of, read_manifest

    check_folder(folder)
    saved = SavedResponses(run, rules)
    folder.mkdir(parents=True, exist_ok=True)
    with read_manifest(lines_of(folder / MARKER), run, _OWN_NAME.fullmatch, with_assets=True) as manifest:
        for name, page in saved.pages_by_file():
            manifest.add(name, page)
        for name in manifest.find_gone(may_remove=may_remove, keeps_assets=not saved.has_assets):
            _remove_file(folder, name)
        manifest.save(folder / MARKER, _HEADING)
        saved.earlier_files = {
            page.address: name for name, page in manifest.unchecked_files() if (folder / name).is_file()
        }
    rewriter = Rewriter(saved)
    changed = sum(_write_file(folder, file, rewriter.rewritten(response, file)) for file, response in saved)
    start = saved.file(saved.seed) if saved.seed else None
    return Mirrored(len(saved), changed, folder / start if start else None, saved.has_assets)


def _remove_file(folder: Path, name: str) -> None:
    """The folders that this leaves empty go too."""
    path = folder / name
    if path.parent.resolve().is_relative_to(folder) and path.is_file():
        path.unlink()
        with suppress(OSError):
            for parent in path.parents[: name.count("/")]:
                parent.rmdir()


def _write_file(folder: Path, name: str, body: bytes) -> bool:
    """Return whether the file has changed."""
    path = folder / name
    if not path.parent.resolve().is_relative_to(folder):
        raise CrawleryError(f'"{path.parent}" is a link that leads out of the mirror; remove it')
    if path.is_file() and path.stat().st_size == len(body) and path.read_bytes() == body:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic.atomic_write(path, durable=False) as output:
        output.write(body)
    return True
