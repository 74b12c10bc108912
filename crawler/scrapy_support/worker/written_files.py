"""The files that a spider's code writes, which a replay would otherwise write twice or leave incomplete."""

import atexit
import gc
import io
import json
import logging
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from traceback import walk_stack
from typing import Any, NamedTuple

from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.python import global_object_name

log = logging.getLogger(__name__)

# The beginnings of the names in the spider's state.
_APPENDED, _REWRITER = "appended ", "rewriter "
# A worker may write for a moment after its last report, and clocks may differ.
_SLACK_SECONDS = 5


class _Appended(NamedTuple):
    """A file as it was before the spider's code first added to it."""

    # None if it did not exist.
    size: int | None
    # The pipeline that opened it, if one did, and `Verdict.closings` at the time.
    pipeline: str | None
    closings: int


class WrittenFiles:
    """Learns from Python's audit events which files are added to, and which pipelines begin a file anew."""

    def __init__(self, state: Mapping[str, str], closings: int, store: Callable[[str, str], None]) -> None:
        self._closings, self._store = closings, store
        self.rewriters = {name.removeprefix(_REWRITER) for name in state if name.startswith(_REWRITER)}
        self._appended = {
            json.loads(name.removeprefix(_APPENDED)): _Appended(*json.loads(value))
            for name, value in state.items()
            if name.startswith(_APPENDED)
        }
        self.appenders = {file.pipeline for file in self._appended.values() if file.pipeline}

    def roll_back(self, unattended_seconds: float) -> None:
        """Take back what is about to be added again. A copy stays in the temporary folder."""
        last_write = time.time() - unattended_seconds + _SLACK_SECONDS
        for path, file in list(self._appended.items()):
            # A pipeline that has closed does not get its items again, so what it has added must stay.
            is_settled = (
                file.pipeline and file.pipeline not in self.rewriters and file.closings < self._closings
            )
            if is_settled or not os.path.isfile(path) or os.path.getsize(path) <= (file.size or 0):
                del self._appended[path]
            elif os.path.getmtime(path) > last_write:
                log.warning(
                    "%s has been changed since the crawl stopped, so it may get some lines twice", path
                )
                del self._appended[path]
            else:
                log.warning(
                    "%s is written again; what the crawl had added is in %s", path, _cut(path, file.size)
                )

    def watch(self) -> None:
        _watchers()[:] = [self]

    def stop_watching(self) -> None:
        _watchers().clear()

    def on_open(self, path: str, flags: int) -> None:
        if flags & os.O_APPEND and path not in self._appended:
            is_special = os.path.exists(path) and not os.path.isfile(path)
            pipeline, is_log = _opener()
            if not (is_log or is_special or path.startswith(("/dev/", "/proc/"))):
                size = os.path.getsize(path) if os.path.exists(path) else None
                self._appended[path] = file = _Appended(size, pipeline, self._closings)
                self._store(_APPENDED + json.dumps(path), json.dumps(file))
        elif flags & os.O_TRUNC:
            pipeline, is_log = _opener()
            if pipeline and not is_log and pipeline not in self.rewriters:
                self.rewriters.add(pipeline)
                self._store(_REWRITER + pipeline, "")


@cache
def _watchers() -> list[WrittenFiles]:
    """An audit hook cannot be removed, so there is one for the process, and this list says whom it tells."""
    watchers: list[WrittenFiles] = []

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and watchers:
            path, _mode, flags = arguments
            if flags & (os.O_APPEND | os.O_TRUNC) and not isinstance(path, int):
                watchers[0].on_open(os.path.abspath(os.fsdecode(path)), flags)

    sys.addaudithook(on_event)
    return watchers


def _opener() -> tuple[str | None, bool]:
    """The pipeline that is opening a file, if any, and whether the file is a log."""
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] == "logging":
            return None, True
        # A pipeline may open its file while it is being made, in a class method.
        owner = frame.f_locals.get("self", frame.f_locals.get("cls"))
        kind = owner if isinstance(owner, type) else type(owner)
        if hasattr(kind, "process_item") and not issubclass(kind, MediaPipeline):
            return global_object_name(kind), False
    return None, False


def _cut(path: str, size: int | None) -> str:
    """Shorten a file to this size, and return the name of a copy of the rest."""
    with open(path, "r+b") as file, tempfile.NamedTemporaryFile(prefix="crawlery-", delete=False) as copy:
        file.seek(size or 0)
        shutil.copyfileobj(file, copy)
        file.truncate(size or 0)
    if size is None:
        os.unlink(path)
    return copy.name


def finish_as_python_would() -> None:
    """A worker's process ends abruptly. Scrapy's would call its exit handlers, and close forgotten files."""
    atexit._run_exitfuncs()
    gc.unfreeze()
    files = [one for one in gc.get_objects() if issubclass(type(one), io.IOBase) and _is_written_file(one)]
    # Text goes through any compression and then through a buffer, so they are closed in that order.
    for file in sorted(
        files, key=lambda one: (not isinstance(one, io.TextIOBase), type(one).__module__ == "_io")
    ):
        with suppress(OSError, ValueError):
            file.close()


def _is_written_file(file: Any) -> bool:
    try:
        is_closed_by_its_owner = isinstance(file, io.RawIOBase)
        descriptor = file.fileno()
        return (
            not is_closed_by_its_owner
            and descriptor > 2
            and file.writable()
            and stat.S_ISREG(os.fstat(descriptor).st_mode)
        )
    except (OSError, ValueError, AttributeError):
        return False
