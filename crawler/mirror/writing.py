"""Writing a run's archive to a folder. Each file is replaced whole, and only if it has changed."""

import errno
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.archive.recording import stored_headers, stored_response
from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.frontier.identity import IdentityRules
from crawler.mirror.names import file_names
from crawler.mirror.rewriting import rewritten
from crawler.model.capture import Capture
from crawler.model.download import Response
from crawler.model.file_links import ASSET_PARSER
from crawler.model.urls import redirect_target
from crawler.reasons import Reason

if TYPE_CHECKING:
    from crawler.store.queries import Snapshot

# This file marks a folder as a mirror, whose files a later mirror may replace.
MARKER = ".crawlery-mirror"

_MAX_REDIRECTS = 100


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
    archive = _Index(run, rules)
    files = file_names(dict(archive.saved.values()))

    def find_file(url: str) -> str | None:
        key = rules.key(url)
        for _ in range(_MAX_REDIRECTS):
            if key in archive.saved or key not in archive.redirects:
                break
            key = archive.redirects[key]
        return files[archive.saved[key][0]] if key in archive.saved else None

    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).write_text(
        "Crawlery wrote this mirror, and its next mirror here may replace any file.\n"
    )
    changed = 0
    for capture in run.response_heads():
        if capture.id in archive.saved_ids:
            file, response = files[capture.url], stored_response(run.with_body(capture), capture.url, None)
            changed += _write_file(folder, file, rewritten(response, file, find_file))
    start = find_file(archive.seed) if archive.seed else None
    return Mirrored(len(files), changed, folder / start if start else None, archive.has_assets)


class _Index:
    """What the archive has for each URL's key. This is held in memory, but no body is."""

    def __init__(self, run: "Snapshot", rules: IdentityRules) -> None:
        # The URL and the media type of each response that gets a file.
        self.saved: dict[str, tuple[str, str]] = {}
        self.saved_ids: set[int] = set()
        self.redirects: dict[str, str] = {}
        self.seed: str | None = None
        self.has_assets = False
        # A page outside the scope may be in the archive because an audit checked it, or a redirect passed it.
        not_pages = set()
        for record in run.records():
            self.has_assets |= record.parser == ASSET_PARSER
            if record.parser == ASSET_PARSER or record.outcome == "skipped":
                not_pages.add(record.id)
            if record.reason == Reason.NO_HTTPS and record.location:
                self.redirects[rules.key(record.url)] = rules.key(record.location)
            if record.reason == Reason.DUPLICATE and record.outcome == "skipped" and record.detail:
                self.redirects[rules.key(record.url)] = rules.key(record.detail.rpartition(" ")[2])
            if record.parent is None:
                self.seed = min(record.url, self.seed or record.url)
        for capture in run.response_heads():
            key = rules.key(capture.url)
            if target := _redirect_of(capture):
                self.redirects[key] = rules.key(target)
            is_whole = capture.method == "GET" and capture.status in (200, 203) and capture.digest
            is_foreign_page = capture.id in not_pages and capture.media_type == "text/html"
            if is_whole and not is_foreign_page and key not in self.saved:
                self.saved[key] = capture.url, capture.media_type
                self.saved_ids.add(capture.id)


def _redirect_of(capture: Capture) -> str | None:
    if capture.method != "GET" or not 300 <= (capture.status or 0) < 400:
        return None
    return redirect_target(Response(capture.url, 302, stored_headers(capture), b"", ""))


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
