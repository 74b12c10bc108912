"""Writing a run's archive to a folder. Each file is replaced whole, and only if it has changed."""

import errno
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.features.mirror.rewriting import Rewriter
from crawler.features.mirror.saved_responses import SavedResponses
from crawler.frontier.identity import IdentityRules

if TYPE_CHECKING:
    from crawler.store.queries import Snapshot

# This file marks a folder as a mirror, whose files a later mirror may replace.
MARKER = ".crawlery-mirror"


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


def write(folder: Path, run: "Snapshot", rules: IdentityRules) -> Mirrored:
    check_folder(folder)
    saved = SavedResponses(run, rules)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text(
        "Crawlery wrote this mirror, and its next mirror here may replace any file.\n"
    )
    rewriter = Rewriter(saved)
    changed = sum(_write_file(folder, file, rewriter.rewritten(response, file)) for file, response in saved)
    start = saved.file(saved.seed) if saved.seed else None
    return Mirrored(len(saved), changed, folder / start if start else None, saved.has_assets)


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
