"""Writing a file for each page's content.

The pages are first written to a hidden staging folder. If the target is new, that folder is renamed.
Otherwise the pages that changed are moved in one by one, because the target may hold other files, which must
stay. A manifest in the target lists the pages that exports wrote, and nothing else is replaced or removed.
"""

import errno
import json
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.export.columns import as_text, parse_item
from crawler.export.folder import llms_txt
from crawler.export.folder.front_matter import with_front_matter
from crawler.export.saved_files import add_files

if TYPE_CHECKING:
    from crawler.export.manifest import Manifest
    from crawler.store.snapshots import Snapshot, SourcedItem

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


def write(folder: Path, run: "Snapshot", content: str | None, *, may_remove: bool, with_index: bool) -> int:
    """Return the number of pages written. `content` is the crawl's --content, if it is known."""
    # This imports SQLAlchemy, and an output is checked before the crawl starts.
    from crawler.export.manifest import lines_of, read_manifest
    from crawler.store.scratch import scratch_database

    extension = _EXTENSIONS[content or _guess_content_type(run)]
    is_new = not folder.exists()
    atomic.remove_abandoned(folder.parent)
    atomic.remove_abandoned(folder)
    with (
        atomic.temporary_folder(folder.parent if is_new else folder) as work,
        read_manifest(lines_of(folder / MANIFEST), run, _PAGE_NAME.fullmatch) as manifest,
        scratch_database() as index,
    ):
        index.execute("CREATE TABLE files (name, depth, item)")
        staged = work / "staged"
        staged.mkdir()
        count = 0
        for name, source, item in _write_pages(staged, folder, run, extension):
            count += 1
            manifest.add(name, source.page)
            if with_index:
                about = json.dumps(item | {"content": None})
                index.execute("INSERT INTO files VALUES (?, ?, ?)", (name, source.depth, about))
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
        if with_index:
            first = index.execute("SELECT item FROM files ORDER BY depth, rowid LIMIT 1").fetchone()
            files = index.execute("SELECT name, item FROM files ORDER BY name")
            llms_txt.write(
                folder,
                json.loads(first[0]) if first else {},
                ((name, json.loads(item)) for name, item in files),
            )
    return count


def _with_content(run: "Snapshot") -> Iterator[tuple["SourcedItem", dict[str, Any]]]:
    for source in run.sourced_items():
        if (item := parse_item(source.data)).get("content") is not None:
            yield source, item


def _guess_content_type(run: "Snapshot") -> str:
    # The whole folder gets one answer, because a short page of Markdown looks just like plain text.
    guesses = Counter(
        "html" if _HTML.match(content) else "markdown" if _MARKDOWN.search(content) else "text"
        for _, item in _with_content(run)
        if (content := as_text(item["content"]))
    )
    if guesses["html"] * 2 > guesses.total():
        return "html"
    return "markdown" if guesses["markdown"] * 4 > guesses.total() else "text"


def _write_pages(
    staged: Path, folder: Path, run: "Snapshot", extension: str
) -> Iterator[tuple[str, "SourcedItem", dict[str, Any]]]:
    """Yields the name of each file with its item."""
    for count, (source, item) in enumerate(_with_content(run), 1):
        url, content = as_text(item.get("url") or ""), as_text(item["content"])
        # Several items may share a URL, and even their content.
        path = staged / f"{_file_stem(url, url + as_text(item.get('chunk_id') or '') or content)}{extension}"
        if path.exists():
            path = staged / f"{_file_stem(url, url + content)}{extension}"
        if path.exists():
            path = path.with_stem(f"{path.stem}-{count}")
        # The page's own <meta charset> may name another encoding, and a byte order mark overrules it.
        needs_bom = extension == ".html" and not content.isascii()
        if extension != ".html":
            content = with_front_matter(item, source.url, source.fetched_at, folder / path.name)
        path.write_bytes(content.encode("utf-8-sig" if needs_bom else "utf-8"))
        yield path.name, source, item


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
