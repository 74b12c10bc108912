"""Puts the files that a spider saved into `files/`."""

import re
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.export import atomic
from crawler.export.source import Files

_PLAIN_NAME = re.compile(r"\w[\w.+-]{0,200}", re.ASCII)


def add_files(parent: Path, files: Files) -> int:
    """Return the number of saved files. No file is removed, because other exports may share the folder."""
    folder = parent / "files"
    count = 0
    for count, (name, body) in enumerate(files(), 1):
        if not _PLAIN_NAME.fullmatch(name):
            raise CrawleryError(f"a saved file is named {name!a}, which is not a hash and an extension")
        if count == 1:
            _prepare_folder(folder)
        path = folder / name
        # A name is a hash of the content, so an existing file is right unless a power cut truncated it.
        # That can happen because syncing each file to the disk would be too slow.
        if not (path.is_file() and path.stat().st_size == len(body)):
            with atomic.atomic_write(path, durable=False) as output:
                output.write(body)
    return count


def _prepare_folder(folder: Path) -> None:
    try:
        folder.mkdir(exist_ok=True)
    except FileExistsError:
        raise CrawleryError(
            f'saved files belong in "{folder}", which is not a folder; move it, or give another -o'
        ) from None
    atomic.remove_abandoned(folder)
