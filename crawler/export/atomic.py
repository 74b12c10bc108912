"""Atomic file replacement, and the removal of temporary files that a killed export left behind.

A file is written under a temporary name and then renamed, so it appears whole or not at all. On Linux it
has no name while it is written (O_TMPFILE), so even `kill -9` leaves nothing. The `tempfile` module cannot
do this part: its unnamed files can never be given a name, and its named ones ignore the umask.
"""

import errno
import fcntl
import filecmp
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_TEMPORARY_NAME = re.compile(r"\.crawlery-\w+\.partial")


@contextmanager
def atomic_write(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` if the block raises nothing, and if their contents differ.

    `durable` syncs it to the disk first.
    """
    temporary = temporary_path(path.parent)
    unnamed = _open_unnamed(path.parent)
    try:
        with open(temporary if unnamed is None else unnamed, "xb", buffering=1 << 16) as output:
            _mark_in_use(output.fileno())
            with suppress(FileNotFoundError, PermissionError):
                os.fchmod(output.fileno(), stat.S_IMODE(path.stat().st_mode))
            yield output
            output.flush()
            if durable:
                os.fsync(output)
            if unnamed is not None:
                # A hard link cannot replace a file, so the file gets the temporary name first. `src_dir_fd`
                # only makes Python call linkat(), which can follow the symbolic link under /proc.
                os.link(f"/proc/self/fd/{unnamed}", temporary, src_dir_fd=unnamed, follow_symlinks=True)
            if not have_same_content(temporary, path):
                os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def have_same_content(new: Path, old: Path) -> bool:
    """False also if the old file is missing or cannot be read."""
    try:
        return filecmp.cmp(new, old, shallow=False)
    except OSError:
        return False


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    """Make a hidden folder that is removed when the block ends, or by the next export after a kill."""
    with tempfile.TemporaryDirectory(".partial", ".crawlery-", parent, ignore_cleanup_errors=True) as path:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _mark_in_use(descriptor)
            yield Path(path)
        finally:
            os.close(descriptor)


def temporary_path(folder: Path) -> Path:
    return folder / f".crawlery-{secrets.token_hex(8)}.partial"


def remove_abandoned(folder: Path) -> None:
    """Remove the temporary files and folders that no running export is using."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _TEMPORARY_NAME.fullmatch(entry.name):
                with suppress(OSError):
                    _remove_unless_in_use(entry)


def check_replaceable(path: Path) -> None:
    """Raise OSError if this file could not be written."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a folder")
        # Renaming over a read-only file would work, but its owner has asked for it to be left alone.
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    check_writable(path.parent)


def check_writable(folder: Path) -> None:
    """Raise OSError if no file can be made here. Permissions alone would not reveal a read-only disk."""
    if not folder.is_dir():
        raise OSError(errno.ENOENT, f"there is no folder {folder}")
    tempfile.TemporaryFile(dir=folder).close()


def _open_unnamed(folder: Path) -> int | None:
    """Open a file that vanishes with its process. Return None if the system has no such files."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _mark_in_use(descriptor: int) -> None:
    # The kernel releases the lock when the process ends, even by a kill. On a file system without locks,
    # `_remove_unless_in_use` fails to lock too, and so removes nothing.
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def _remove_unless_in_use(entry: os.DirEntry[str]) -> None:
    descriptor = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if entry.is_dir():
            shutil.rmtree(entry.path)
        else:
            os.unlink(entry.path)
    finally:
        os.close(descriptor)
