"""A folder with a file for each page's content.

The pages are first written to a hidden staging folder. If the target is new, that folder is renamed.
Otherwise the pages that changed are moved in one by one, because the target may hold other files, which must
stay. A manifest in the target lists the pages that exports wrote, and nothing else is replaced or removed.
"""

import errno
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.export.columns import as_text, parse_item
from crawler.export.saved_files import add_files

if TYPE_CHECKING:
    from crawler.export.manifest import Manifest
    from crawler.store.snapshots import Snapshot

MANIFEST = ".crawlery-export"

_HEADING = "Crawlery wrote these files, and its next export here will replace them."
_EXTENSIONS = {"markdown": ".md", "html": ".html", "text": ".txt"}
_PAGE_NAME = re.compile(r"[^./\0][^/\0]*-[0-9a-f]{12}(-[0-9]+)?\.(md|html|txt)")
_HTML = re.compile(r"\s*<[!?a-zA-Z]")
_MARKDOWN = re.compile(r"^#{1,6} \S|^```|\]\(\S+\)|\*\*\w", re.MULTILINE)
_MAX_SLUG_BYTES = 100


def check(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise OSError(errno.ENOTDIR, "it is a file")
    atomic.check_writable(folder if folder.exists() else folder.parent)


def write(folder: Path, run: "Snapshot", content: str | None, *, may_remove: bool) -> int:
    """Return the number of pages written. `content` is the crawl's --content, if it is known."""
    # This imports SQLAlchemy, and an output is checked before the crawl starts.
    from crawler.export.manifest import lines_of, read_manifest

    extension = _EXTENSIONS[content or _guess_content_type(run)]
    is_new = not folder.exists()
    atomic.remove_abandoned(folder.parent)
    atomic.remove_abandoned(folder)
    with (
        atomic.temporary_folder(folder.parent if is_new else folder) as work,
        read_manifest(lines_of(folder / MANIFEST), run, _PAGE_NAME.fullmatch) as manifest,
    ):
        staged = work / "staged"
        staged.mkdir()
        count = _write_pages(staged, run, extension, manifest)
        saved = add_files(staged if is_new else folder, run.files)
        if not count and not saved and any(run.items()):
            raise CrawleryError(
                f'no item has a "content" field to put in "{folder}"; '
                "crawl with --content markdown, or export to a file such as items.jsonl"
            )
        if is_new:
            manifest.save(staged / MANIFEST, _HEADING)
            staged.rename(folder)
        else:
            _move_in(staged, folder, manifest, manifest.find_gone(may_remove=may_remove))
    return count


def _contents(run: "Snapshot") -> Iterator[tuple[int, str, str]]:
    """Yield the page's id, the URL and the content of each item that has content. A missing URL is ""."""
    for page, text in run.items_by_page():
        if (item := parse_item(text)).get("content") is not None:
            yield page, as_text(item.get("url") or ""), as_text(item["content"])


def _guess_content_type(run: "Snapshot") -> str:
    # The whole folder gets one answer, because a short page of Markdown looks just like plain text.
    guesses = Counter(
        "html" if _HTML.match(content) else "markdown" if _MARKDOWN.search(content) else "text"
        for _, _, content in _contents(run)
        if content
    )
    if guesses["html"] * 2 > guesses.total():
        return "html"
    return "markdown" if guesses["markdown"] * 4 > guesses.total() else "text"


def _write_pages(staged: Path, run: "Snapshot", extension: str, manifest: "Manifest") -> int:
    count = 0
    for page, url, content in _contents(run):
        count += 1
        # Several items may share a URL, and even their content.
        path = staged / f"{_file_stem(url, url or content)}{extension}"
        if path.exists():
            path = staged / f"{_file_stem(url, url + content)}{extension}"
        if path.exists():
            path = path.with_stem(f"{path.stem}-{count}")
        # The page's own <meta charset> may name another encoding, and a byte order mark overrules it.
        needs_bom = extension == ".html" and not content.isascii()
        path.write_bytes(content.encode("utf-8-sig" if needs_bom else "utf-8"))
        manifest.add(path.name, page)
    return count


def _file_stem(url: str, identity: str) -> str:
    """Make a file name from the words of the URL, with a hash that keeps it unique on any file system."""
    address = re.sub(r"^\w+://([^/]*@)?", "", url)
    address = unicodedata.normalize("NFKC", unquote(address))
    slug = re.sub(r"\W+", "-", address).encode()[:_MAX_SLUG_BYTES].decode(errors="ignore").strip("-")
    return f"{slug or 'page'}-{blake2b(identity.encode(), digest_size=6).hexdigest()}"


def _move_in(staged: Path, folder: Path, manifest: "Manifest", gone: Iterable[str]) -> None:
    for name in manifest.current_files():
        is_foreign = os.path.lexists(folder / name) and not manifest.was_written_earlier(name)
        if is_foreign and not atomic.have_same_content(staged / name, folder / name):
            raise CrawleryError(
                f'"{folder / name}" is in the way, and no export wrote it; move it, or give another -o'
            )
    for name in gone:
        if not (folder / name).is_dir():
            (folder / name).unlink(missing_ok=True)
    manifest.save(folder / MANIFEST, _HEADING)
    for name in manifest.current_files():
        if not atomic.have_same_content(staged / name, folder / name):
            (staged / name).replace(folder / name)
