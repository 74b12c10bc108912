"""The URLs that a crawl's pages keep asking for in vain, such as a dead tracker or a poll that never ends.

Without this, every page of a site would wait for the same URL and retry it.
"""

import threading

from cachetools import TTLCache

# The site's own requests get more chances, because its pages are more likely to need them.
OWN_FAILURES = 3
OTHER_SITE_FAILURES = 1

_REMEMBERED_URLS = 10_000
_REMEMBERED_SECONDS = 3600


class BrokenUrls:
    """Queries are ignored, since they often change with each page. Several threads may use it at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # None marks a URL that has worked. Its failures are an outage, which is worth waiting out.
        self._failures: TTLCache[str, int | None] = TTLCache(_REMEMBERED_URLS, _REMEMBERED_SECONDS)

    def is_broken(self, url: str, is_own: bool) -> bool:
        with self._lock:
            failures = self._failures.get(_key(url)) or 0
        return failures >= (OWN_FAILURES if is_own else OTHER_SITE_FAILURES)

    def note_success(self, url: str) -> None:
        with self._lock:
            self._failures[_key(url)] = None

    def note_failure(self, url: str) -> None:
        with self._lock:
            if (failures := self._failures.get(_key(url), 0)) is not None:
                self._failures[_key(url)] = failures + 1


def _key(url: str) -> str:
    return url.partition("?")[0]
