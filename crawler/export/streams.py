"""Outputs that cannot be replaced, only written to: standard output, pipes and devices."""

import errno
import fcntl
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

_MAX_SYMLINKS = 40


def is_stream(target: str) -> bool:
    if target == "-" or _descriptor(target) is not None:
        return True
    try:
        mode = os.stat(os.path.expanduser(target)).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


def check(target: str) -> None:
    """Raise OSError if the stream is not writable. Opening and closing a pipe would end its reader."""
    if target == "-":
        writable = sys.stdout is not None
    elif (descriptor := _descriptor(target)) is not None:
        writable = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    else:
        writable = os.access(os.path.expanduser(target), os.W_OK)
    if not writable:
        raise OSError(errno.EACCES, "it is not open to writing")


@contextmanager
def open_stream(target: str) -> Iterator[IO[bytes]]:
    if target != "-":
        # Opening /dev/stdout again would empty a file that the shell opened with ">>".
        descriptor = _descriptor(target)
        with open(os.path.expanduser(target) if descriptor is None else os.dup(descriptor), "wb") as output:
            yield output
        return
    try:
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except OSError:
        # Python flushes once more as it exits, and would report the same failure with a traceback.
        with suppress(OSError), open(os.devnull, "wb") as null_device:
            os.dup2(null_device.fileno(), sys.stdout.fileno())
        raise


def _descriptor(target: str) -> int | None:
    """The file descriptor of this process that the path names, directly or by links such as /dev/stdout."""
    path = os.path.abspath(os.path.expanduser(target))
    for _ in range(_MAX_SYMLINKS):
        if numbered := re.fullmatch(r"/(?:dev|proc/self)/fd/([0-9]{1,9})", path):
            return int(numbered[1])
        if not os.path.islink(path):
            break
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
    return None
