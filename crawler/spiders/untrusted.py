"""Parsing the pages of an untrusted crawl within a limit on time."""

import threading
from collections.abc import Callable
from typing import TypeVar

from crawler.options import MB
from crawler.spiders.confinement import TooCostly, confined

T = TypeVar("T")

# The CPU time for any page, and the further time for each megabyte of it.
_SECONDS, _SECONDS_FOR_A_MEGABYTE = 3, 3
_FAILURES_TO_GIVE_UP = 3


class UntrustedParsing:
    """One spider's pages go through this one at a time, so that a costly crawl holds up no other."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pages = self._too_costly = 0

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # Its spider is sent to the child process, and a lock cannot be.
        return type(self), ()

    def run(self, parse: Callable[[], T], body_bytes: int) -> T:
        with self._lock:
            if self._too_costly >= max(_FAILURES_TO_GIVE_UP, self._pages / 10):
                raise TooCostly("the selectors and regular expressions took too long on other pages")
            self._pages += 1
            try:
                return confined(parse, _SECONDS + _SECONDS_FOR_A_MEGABYTE * body_bytes / MB)
            except TooCostly:
                self._too_costly += 1
                raise
