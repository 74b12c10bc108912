"""Makes files appear whole or not at all, and clears away what a killed export left."""

import errno
import fcntl
import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PARTIAL = re.compile(r"\.crawlery-[0-9a-f]{16}\.partial")


@contextmanager
def whole_file(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` when the block ends well. `durable` waits for the disk."""
    partial = partial_name(path.parent)
    nameless = _open_nameless(path.parent)
    descriptor = nameless if nameless is not None else _open_named(partial)
    try:
        _hold(descriptor)
        with suppress(FileNotFoundError, PermissionError):
            os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))
        with open(descriptor, "wb", buffering=1 << 16, closefd=False) as output:
            yield output
        if durable:
            os.fsync(descriptor)
        if nameless is not None:
            # A link cannot replace a file, so it takes two steps. Given a dir_fd, which an absolute
            # path ignores, Python calls linkat(), which can follow the link under /proc.
            os.link(f"/proc/self/fd/{descriptor}", partial, src_dir_fd=descriptor, follow_symlinks=True)
        os.replace(partial, path)
    finally:
        os.close(descriptor)
        partial.unlink(missing_ok=True)


@contextmanager
def partial_folder(parent: Path) -> Iterator[Path]:
    """A hidden folder to work in. Unless it is renamed, it is removed when the block ends."""
    path = partial_name(parent)
    path.mkdir()
    descriptor = os.open(path, os.O_RDONLY)
    try:
        _hold(descriptor)
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        os.close(descriptor)


def partial_name(folder: Path) -> Path:
    return folder / f".crawlery-{secrets.token_hex(8)}.partial"


def sweep(folder: Path) -> None:
    """Remove the partial files and folders that no living export holds."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if _PARTIAL.fullmatch(entry.name):
                with suppress(OSError):
                    _remove_if_abandoned(entry)


def check_replaceable(path: Path) -> None:
    """Raise the OSError that writing this file would."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(path.stat().st_mode):
            raise OSError(errno.EISDIR, "it is a folder")
        # Renaming over a read-only file would work, but its owner has asked for it to be left alone.
        if not os.access(path, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    check_writable(path.parent)


def check_writable(folder: Path) -> None:
    """Try it, since permissions say nothing of a read-only disk."""
    if not folder.is_dir():
        raise OSError(errno.ENOENT, f"there is no folder {folder}")
    probe = partial_name(folder)
    os.close(_open_named(probe))
    probe.unlink(missing_ok=True)


def _open_nameless(folder: Path) -> int | None:
    """A file that vanishes with its process, where the system and the file system have them."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _open_named(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)


def _hold(descriptor: int) -> None:
    # The lock ends with the process, however that ends. A file system without locks is never swept.
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def _remove_if_abandoned(entry: os.DirEntry[str]) -> None:
    descriptor = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        if entry.is_dir():
            shutil.rmtree(entry.path)
        else:
            os.unlink(entry.path)
    finally:
        os.close(descriptor)
