"""A folder with a file for each page's content.

The pages are first written to a hidden folder. If the target is new, that is renamed. Otherwise they are
moved in one by one, since the target may hold other files, which stay. A list in the target names the
pages that exports wrote, and nothing else is ever replaced or removed.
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
from crawler.export.columns import Rows, as_text, parse_item
from crawler.export.saved_files import Files, add_files

LIST = ".crawlery-export"

_EXTENSIONS = {"markdown": ".md", "html": ".html", "text": ".txt"}
_PAGE_NAME = re.compile(r"[^./\0][^/\0]*-[0-9a-f]{12}(-[0-9]+)?\.(md|html|txt)")
_HTML = re.compile(r"\s*<[!?a-zA-Z]")
_MARKDOWN = re.compile(r"^#{1,6} \S|^```|\]\(\S+\)|\*\*\w", re.MULTILINE)
_READABLE_BYTES = 100


def check(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise OSError(errno.ENOTDIR, "it is a file")
    atomic.check_writable(folder if folder.exists() else folder.parent)


def write_folder(folder: Path, rows: Rows, files: Files, content: str | None) -> int:
    """Gives the number of pages written."""
    extension = _EXTENSIONS[content or _guess_form(rows)]
    is_new = not folder.exists()
    atomic.sweep(folder.parent)
    atomic.sweep(folder)
    with atomic.partial_folder(folder.parent if is_new else folder) as work:
        staged = work / "staged"
        staged.mkdir()
        count = _write_pages(staged, rows, extension)
        saved = add_files(staged if is_new else folder, files)
        if not count and not saved and next(rows(), None) is not None:
            raise CrawleryError(
                f'no item has a "content" field to put in "{folder}"; '
                "crawl with --content markdown, or export to a file such as items.jsonl"
            )
        if is_new:
            _write_list(staged, _pages_in(staged))
            staged.rename(folder)
        else:
            _move_in(staged, folder, work)
    return count


def _contents(rows: Rows) -> Iterator[tuple[str, str]]:
    """The URL, or else "", and the content of each item that has content."""
    for item in map(parse_item, rows()):
        if item.get("content") is not None:
            yield as_text(item.get("url") or ""), as_text(item["content"])


def _guess_form(rows: Rows) -> str:
    # One form for the whole folder: a short page of Markdown looks just like plain text.
    forms = Counter(
        "html" if _HTML.match(content) else "markdown" if _MARKDOWN.search(content) else "text"
        for _, content in _contents(rows)
        if content
    )
    if forms["html"] * 2 > forms.total():
        return "html"
    return "markdown" if forms["markdown"] * 4 > forms.total() else "text"


def _write_pages(staged: Path, rows: Rows, extension: str) -> int:
    count = 0
    for url, content in _contents(rows):
        count += 1
        path = staged / f"{_stem(url, url or content)}{extension}"
        if path.exists():
            path = staged / f"{_stem(url, url + content)}{extension}"
        if path.exists():
            path = path.with_stem(f"{path.stem}-{count}")
        # The page's own <meta charset> may name another encoding, and a byte order mark overrules it.
        marked = extension == ".html" and not content.isascii()
        path.write_bytes(content.encode("utf-8-sig" if marked else "utf-8"))
    return count


def _stem(url: str, identity: str) -> str:
    """Words of the URL for people, and a hash that keeps names apart on any file system."""
    address = re.sub(r"^\w+://([^/]*@)?", "", url)
    address = unicodedata.normalize("NFKC", unquote(address))
    words = re.sub(r"\W+", "-", address).encode()[:_READABLE_BYTES].decode(errors="ignore").strip("-")
    return f"{words or 'page'}-{blake2b(identity.encode(), digest_size=6).hexdigest()}"


def _move_in(staged: Path, folder: Path, work: Path) -> None:
    # Pages are sorted by moving them between folders, so that no set of names has to fit in memory.
    replacing = work / "replacing"
    replacing.mkdir()
    for name in _listed(folder):
        if (staged / name).exists():
            (staged / name).rename(replacing / name)
    for name in _pages_in(staged):
        if os.path.lexists(folder / name) and not filecmp.cmp(staged / name, folder / name, shallow=False):
            raise CrawleryError(
                f'"{folder / name}" is in the way, and no export wrote it; move it, or give another -o'
            )

    # At every moment the list names all that exports wrote, so the next one can finish after a kill.
    _write_list(work, chain(_pages_in(staged), _pages_in(replacing)))
    _write_list(folder, chain(_listed(folder), _pages_in(staged)))
    for name in _listed(folder):
        if not ((replacing / name).exists() or (staged / name).exists() or (folder / name).is_dir()):
            (folder / name).unlink(missing_ok=True)
    for name in _listed(work):
        ((staged if (staged / name).exists() else replacing) / name).replace(folder / name)
    (work / LIST).replace(folder / LIST)


def _pages_in(folder: Path) -> Iterator[str]:
    with os.scandir(folder) as entries:
        yield from (entry.name for entry in entries if _PAGE_NAME.fullmatch(entry.name))


def _listed(folder: Path) -> Iterator[str]:
    if (folder / LIST).exists():
        with (folder / LIST).open(encoding="utf-8", errors="replace") as lines:
            # Anyone can edit the list, so only a name that an export could have made counts.
            yield from filter(_PAGE_NAME.fullmatch, map(str.strip, lines))


def _write_list(folder: Path, names: Iterable[str]) -> None:
    with atomic.whole_file(folder / LIST) as output:
        output.write(b"# Crawlery wrote these files, and its next export here will replace them.\n")
        output.writelines(f"{name}\n".encode() for name in names)
