"""Describing an exception by the line of the user's own code that led to it."""

import linecache
import re
from collections.abc import Iterable
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType

from crawler.errors import CrawleryError
from crawler.spiders.imports import PACKAGE_PREFIX

_OUR_CODE = Path(__file__).parents[1]
_GENERATED_PACKAGE = re.compile(rf"{PACKAGE_PREFIX}\d+\.")


def describe(
    error: BaseException,
    spider: Path,
    paused: object = None,
    *,
    project: Path | None = None,
    quote: bool = True,
) -> str:
    """The error on one line, with the file, line number and source of the user's code behind it.

    If the error is about a value that the user's generator yielded, the traceback has none of their
    frames. Pass that generator as `paused`, and its last yield is named instead. Without `quote`, the
    source is left out.
    """
    folder = project or spider.parent
    what = str(error) if isinstance(error, CrawleryError) else f"{type(error).__name__}: {error}"
    place = _last_user_line(walk_tb(error.__traceback__), folder)
    place = place or _last_user_line(_paused_frames(paused), folder)
    if isinstance(error, SyntaxError) and error.filename and _is_user_code(error.filename, folder):
        what, place = f"{type(error).__name__}: {error.msg}", (error.filename, error.lineno or 1)
    what = _GENERATED_PACKAGE.sub("", " ".join(what.split())).removesuffix(":")[:500]
    if place is None:
        return f"{spider.name}: {what}"
    file, number = place
    linecache.checkcache(file)
    source = linecache.getline(file, number).strip()[:200] if quote else ""
    return f"{Path(file).relative_to(folder)} line {number}: {what}" + (f" [{source}]" if source else "")


def user_line_in(frame: FrameType, folder: Path) -> str | None:
    """The innermost line of the user's code that a running thread is in."""
    place = _last_user_line(reversed(list(walk_stack(frame))), folder)
    return place and f"{Path(place[0]).relative_to(folder)} line {place[1]}"


def _last_user_line(frames: Iterable[tuple[FrameType, int]], folder: Path) -> tuple[str, int] | None:
    places = [(frame.f_code.co_filename, number) for frame, number in frames]
    return next((place for place in reversed(places) if _is_user_code(place[0], folder)), None)


def _paused_frames(generator: object) -> Iterable[tuple[FrameType, int]]:
    while frame := getattr(generator, "gi_frame", None):
        yield frame, frame.f_lineno
        generator = getattr(generator, "gi_yieldfrom", None)


def _is_user_code(filename: str, folder: Path) -> bool:
    file = Path(filename)
    # The spider's folder may also hold a virtual environment, or Crawlery's own checkout.
    return (
        file.is_relative_to(folder)
        and not file.is_relative_to(_OUR_CODE)
        and "site-packages" not in file.relative_to(folder).parts
    )
