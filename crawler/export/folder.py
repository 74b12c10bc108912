"""A folder with a file for each page's content.

The pages are first written to a hidden staging folder. If the target is new, that folder is renamed.
Otherwise the pages are moved in one by one, because the target may hold other files, which must stay. A
manifest in the target lists the pages that exports wrote, and nothing else is ever replaced or removed.
"""

import errno
import filecmp
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.export.columns import as_text, parse_item
from crawler.export.saved_files import add_files
from crawler.export.source import Rows, Source

MANIFEST = ".crawlery-export"

_EXTENSIONS = {"markdown": ".md", "html": ".html", "text": ".txt"}
_PAGE_NAME = re.compile(r"[^./\0][^/\0]*-[0-9a-f]{12}(-[0-9]+)?\.(md|html|txt)")
_HTML = re.compile(r"\s*<[!?a-zA-Z]")
_MARKDOWN = re.compile(r"^#{1,6} \S|^```|\]\(\S+\)|\*\*\w", re.MULTILINE)
_MAX_SLUG_BYTES = 100


def check(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise OSError(errno.ENOTDIR, "it is a file")
    atomic.check_writable(folder if folder.exists() else folder.parent)


def write(folder: Path, source: Source, content: str | None) -> int:
    """Return the number of pages written."""
    extension = _EXTENSIONS[content or _guess_content_type(source.rows)]
    is_new = not folder.exists()
    atomic.remove_abandoned(folder.parent)
    atomic.remove_abandoned(folder)
    with atomic.temporary_folder(folder.parent if is_new else folder) as work:
        staged = work / "staged"
        staged.mkdir()
        count = _write_pages(staged, source.rows, extension)
        saved = add_files(staged if is_new else folder, source.files)
        if not count and not saved and any(source.rows()):
            raise CrawleryError(
                f'no item has a "content" field to put in "{folder}"; '
                "crawl with --content markdown, or export to a file such as items.jsonl"
            )
        if is_new:
            _write_manifest(staged, _pages_in(staged))
            staged.rename(folder)
        else:
            _move_in(staged, folder, work)
    return count


def _contents(rows: Rows) -> Iterator[tuple[str, str]]:
    """Yield the URL and the content of each item that has content. A missing URL is ""."""
    for item in map(parse_item, rows()):
        if item.get("content") is not None:
            yield as_text(item.get("url") or ""), as_text(item["content"])


def _guess_content_type(rows: Rows) -> str:
    # The whole folder gets one answer, because a short page of Markdown looks just like plain text.
    guesses = Counter(
        "html" if _HTML.match(content) else "markdown" if _MARKDOWN.search(content) else "text"
        for _, content in _contents(rows)
        if content
    )
    if guesses["html"] * 2 > guesses.total():
        return "html"
    return "markdown" if guesses["markdown"] * 4 > guesses.total() else "text"


def _write_pages(staged: Path, rows: Rows, extension: str) -> int:
    count = 0
    for url, content in _contents(rows):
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
    return count


def _file_stem(url: str, identity: str) -> str:
    """Make a file name from the words of the URL, with a hash that keeps it unique on any file system."""
    address = re.sub(r"^\w+://([^/]*@)?", "", url)
    address = unicodedata.normalize("NFKC", unquote(address))
    slug = re.sub(r"\W+", "-", address).encode()[:_MAX_SLUG_BYTES].decode(errors="ignore").strip("-")
    return f"{slug or 'page'}-{blake2b(identity.encode(), digest_size=6).hexdigest()}"


def _move_in(staged: Path, folder: Path, work: Path) -> None:
    # Pages that replace an earlier export's are moved to a folder of their own, which leaves the new pages
    # in `staged`. Folders are used instead of sets, so that the names need not fit in memory.
    replacing = work / "replacing"
    replacing.mkdir()
    for name in _read_manifest(folder):
        if (staged / name).exists():
            (staged / name).rename(replacing / name)
    for name in _pages_in(staged):
        if os.path.lexists(folder / name) and not filecmp.cmp(staged / name, folder / name, shallow=False):
            raise CrawleryError(
                f'"{folder / name}" is in the way, and no export wrote it; move it, or give another -o'
            )

    # The manifest must always list every page that exports wrote, so that the next export can recover
    # from a kill. So it lists both the old and the new pages until the move is over.
    _write_manifest(work, chain(_pages_in(staged), _pages_in(replacing)))
    _write_manifest(folder, chain(_read_manifest(folder), _pages_in(staged)))
    for name in _read_manifest(folder):
        if not ((replacing / name).exists() or (staged / name).exists() or (folder / name).is_dir()):
            (folder / name).unlink(missing_ok=True)
    for name in _read_manifest(work):
        ((staged if (staged / name).exists() else replacing) / name).replace(folder / name)
    (work / MANIFEST).replace(folder / MANIFEST)


def _pages_in(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries if _PAGE_NAME.fullmatch(entry.name))


def _read_manifest(folder: Path) -> Iterator[str]:
    if (folder / MANIFEST).exists():
        with (folder / MANIFEST).open(encoding="utf-8", errors="replace") as lines:
            # Anyone can edit the manifest, so only a name that an export could have made counts.
            yield from filter(_PAGE_NAME.fullmatch, map(str.strip, lines))


def _write_manifest(folder: Path, names: Iterable[str]) -> None:
    with atomic.atomic_write(folder / MANIFEST) as output:
        output.write(b"# Crawlery wrote these files, and its next export here will replace them.\n")
        output.writelines(f"{name}\n".encode() for name in names)
