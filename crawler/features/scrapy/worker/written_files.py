"""The files that a spider's code writes, which a replay would otherwise write twice or leave incomplete."""

import atexit
import gc
import io
import json
import logging
import os
import re
import shutil
import stat
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from traceback import walk_stack
from types import FrameType
from typing import Any, NamedTuple

from scrapy.pipelines.media import MediaPipeline
from scrapy.utils.python import global_object_name

from crawler.features.scrapy.engine.pipeline_kinds import OPENING

log = logging.getLogger(__name__)

# The beginnings of the names in the spider's state.
_APPENDED, _CUT, _REWRITER = "appended ", "cut ", "rewriter "
# A worker may write for a moment after its last report, and clocks may differ.
_SLACK_SECONDS = 5
# What may differ when a line is written again: a time, a random id, and a comma between JSON values.
_VARYING = re.compile(
    rb"\b\d\d?:\d\d[\d:.]*|T\d\d:\d\d[\d:.]*|\b\d{1,4}([-/.])\d\d?\1\d{1,4}|\b1\d{9}[\d.]*"
    rb"|\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|,?\s*$"
)


class _Appended(NamedTuple):
    """A file as it was before the spider's code first added to it."""

    # None if it did not exist.
    size: int | None
    # The pipeline that opened it, if one did, and `Step.closings` at the time.
    pipeline: str | None
    closings: int


class WrittenFiles:
    """Learns from Python's audit events which files are added to, and which pipelines begin a file anew."""

    def __init__(self, state: Mapping[str, str], closings: int, store: Callable[[str, str], None]) -> None:
        self._closings, self._store = closings, store
        self._reopened: set[str] = set()
        self.removers: set[str] = set()
        self.rewriters = {name.removeprefix(_REWRITER) for name in state if name.startswith(_REWRITER)}
        self._appended = {
            json.loads(name.removeprefix(_APPENDED)): _Appended(*json.loads(value))
            for name, value in state.items()
            if name.startswith(_APPENDED)
        }
        # For each file that has been cut: where that was, and the names of the copies of what was cut.
        self._cuts: dict[str, tuple[int, list[str]]] = {
            json.loads(name.removeprefix(_CUT)): tuple(json.loads(value))
            for name, value in state.items()
            if name.startswith(_CUT) and value
        }

    def roll_back(self, seconds_since_check_in: float) -> None:
        """Take back what is about to be added again. A copy stays until the spider has closed."""
        last_write = time.time() - seconds_since_check_in + _SLACK_SECONDS
        for path, file in list(self._appended.items()):
            # A pipeline that has closed does not get its items again, so what it has added must stay.
            is_settled = (
                file.pipeline and file.pipeline not in self.rewriters and file.closings < self._closings
            )
            if (
                is_settled
                or not os.path.isfile(path)
                or (file.size is not None and os.path.getsize(path) <= file.size)
            ):
                del self._appended[path]
            elif os.path.getmtime(path) > last_write:
                log.warning(
                    "%s has been changed since the crawl stopped, so it may get some lines twice", path
                )
                del self._appended[path]
            else:
                self._cut(path, file.size)

    def _cut(self, path: str, size: int | None) -> None:
        with open(path, "r+b") as file, tempfile.NamedTemporaryFile(prefix="crawlery-", delete=False) as copy:
            file.seek(size or 0)
            shutil.copyfileobj(file, copy)
            copy.flush()
            self._cuts[path] = size or 0, [*self._cuts.get(path, (0, []))[1], copy.name]
            self._store(_CUT + json.dumps(path), json.dumps(self._cuts[path]))
            file.truncate(size or 0)
        if size is None:
            # Code often writes a heading only if its file does not exist.
            os.unlink(path)
        log.warning("The end of %s is written again; until then, it is in %s", path, copy.name)

    def put_back_others_lines(self) -> None:
        """A line that was cut and has not been written again may be another program's, so it goes back."""
        for path, (size, copies) in self._cuts.items():
            # A file that is not written again has a name that changes, so all of it was the run's own.
            if path in self._reopened:
                for copy in filter(os.path.isfile, copies):
                    _append_missing_lines(copy, path, size)
            self._store(_CUT + json.dumps(path), "")
            for copy in filter(os.path.isfile, copies if path in self._reopened else ()):
                os.unlink(copy)

    def watch(self) -> None:
        _watchers()[:] = [self]

    def stop_watching(self) -> None:
        _watchers().clear()

    def on_open(self, path: str, flags: int) -> None:
        if flags & os.O_APPEND and path in self._cuts:
            self._reopened.add(path)
        if flags & os.O_APPEND and path not in self._appended:
            is_special = os.path.exists(path) and not os.path.isfile(path)
            pipeline, is_log = _opener()
            if not (is_log or is_special or path.startswith(("/dev/", "/proc/"))):
                size = os.path.getsize(path) if os.path.exists(path) else None
                self._appended[path] = file = _Appended(size, pipeline, self._closings)
                self._store(_APPENDED + json.dumps(path), json.dumps(file))
        elif flags & os.O_TRUNC:
            # A heading may be written to the new file before the rest is added to it.
            self._reopened.update(self._cuts.keys() & {path})
            pipeline, is_log = _opener()
            if pipeline and not is_log and pipeline not in self.rewriters:
                self.rewriters.add(pipeline)
                self._store(_REWRITER + pipeline, "")

    def on_remove(self) -> None:
        pipeline, is_log = _opener()
        is_opening = any(
            frame.f_code.co_name in OPENING and _pipeline_of(frame)
            for frame, _ in walk_stack(sys._getframe())
        )
        if pipeline and is_opening and not is_log:
            self.removers.add(pipeline)


@cache
def _watchers() -> list[WrittenFiles]:
    """An audit hook cannot be removed, so there is one for the process, and this list says whom it tells."""
    watchers: list[WrittenFiles] = []

    def on_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and watchers:
            path, _mode, flags = arguments
            if flags & (os.O_APPEND | os.O_TRUNC) and not isinstance(path, int):
                watchers[0].on_open(os.path.abspath(os.fsdecode(path)), flags)
        elif event in ("os.remove", "os.rename", "os.truncate") and watchers:
            watchers[0].on_remove()

    sys.addaudithook(on_event)
    return watchers


def _opener() -> tuple[str | None, bool]:
    """The pipeline that is opening a file, if any, and whether the file is a log."""
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").partition(".")[0] == "logging":
            return None, True
        if pipeline := _pipeline_of(frame):
            return pipeline, False
    return None, False


def _pipeline_of(frame: FrameType) -> str | None:
    # A pipeline may open its file while it is being made, in a class method.
    owner = frame.f_locals.get("self", frame.f_locals.get("cls"))
    kind = owner if isinstance(owner, type) else type(owner)
    is_pipeline = hasattr(kind, "process_item") and not issubclass(kind, MediaPipeline)
    return global_object_name(kind) if is_pipeline else None


def _append_missing_lines(copy: str, path: str, start: int) -> None:
    """Add the copy's whole lines to the file, except those that it already has from `start` on."""
    with open(copy, "rb") as cut, open(path, "a+b") as file:
        # A compressed or other binary file has no lines.
        if b"\0" in cut.read(4096):
            return
        cut.seek(0)
        file.seek(start)
        present = Counter(hash(_VARYING.sub(b"", line)) for line in file)
        for line in cut:
            present[key := hash(_VARYING.sub(b"", line))] -= 1
            if present[key] < 0 and line.endswith(b"\n"):
                file.write(line)


def flush_open_files() -> None:
    for file in _open_files():
        with suppress(OSError, ValueError):
            file.flush()


def finish_as_python_would() -> None:
    """A worker's process ends abruptly. Scrapy's would call its exit handlers, and close forgotten files."""
    atexit._run_exitfuncs()
    gc.unfreeze()
    for file in _open_files():
        with suppress(OSError, ValueError):
            file.close()


def _open_files() -> list[Any]:
    files = [one for one in gc.get_objects() if issubclass(type(one), io.IOBase) and _is_written_file(one)]
    # Text goes through any compression and then through a buffer, so they come in that order.
    return sorted(files, key=lambda one: (not isinstance(one, io.TextIOBase), type(one).__module__ == "_io"))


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
