"""A cache by RFC 9111 for the scripts, style sheets, images and fonts that one crawl's pages share."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from cachetools import LRUCache

from crawler.http.headers import FRAMING_HEADERS, seconds_until
from crawler.model.download import HttpRequest, Response

CACHE_BYTES = 64_000_000
# How long a file that has a validator, and states no lifetime, is taken to be fresh.
HEURISTIC_SECONDS = 300.0

_MAX_AGE = re.compile(r'(?<![\w-])max-age="?(\d{1,12})', re.ASCII)
_CONDITIONS = {"etag": "if-none-match", "last-modified": "if-modified-since"}
# A session's name and a URL. Sessions share nothing, as different people's browsers would not.
_Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class _Entry:
    response: Response
    fresh_until: float
    # The request headers that the response varies on.
    variant: Mapping[str, str | None]

    @property
    def size(self) -> int:
        return len(self.response.body) + sum(map(len, self.response.headers.values())) + 2000


class AssetCache:
    """Several threads may use it at once. Those that want the same file wait for one download of it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[_Key, _Entry] = LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry.size)
        self._downloads: WeakValueDictionary[_Key, threading.Semaphore] = WeakValueDictionary()

    def fetch(self, request: HttpRequest, send: Callable[[HttpRequest], Response]) -> Response:
        """The request's header names must be in lower case."""
        key = (request.session.name if request.session else "", request.url)
        with self._lock:
            download = self._downloads.setdefault(key, threading.Semaphore())
        with download:
            with self._lock:
                entry = self._entries.get(key)
            if entry and entry.variant != _variant(request, entry.response):
                entry = None
            if entry and time.monotonic() < entry.fresh_until:
                return entry.response
            response = _revalidated(entry.response, request, send) if entry else send(request)
            self._store(key, request, response)
            return response

    def _store(self, key: _Key, request: HttpRequest, response: Response) -> None:
        headers = response.headers.copy()
        # The cookie was meant for the page that asked first, and must not undo a later change.
        headers.discard("set-cookie")
        lifetime, variant = _lifetime(response), _variant(request, response)
        entry = _Entry(replace(response, headers=headers), time.monotonic() + lifetime, variant)
        is_useful = lifetime > 0 or any(name in headers for name in _CONDITIONS)
        is_allowed = "no-store" not in headers.get("cache-control", "").lower() and "*" not in variant
        is_whole = response.status == 200 and response.downloaded
        with self._lock:
            self._entries.pop(key, None)
            if is_useful and is_allowed and is_whole and entry.size <= CACHE_BYTES:
                self._entries[key] = entry


def _revalidated(stored: Response, request: HttpRequest, send: Callable[[HttpRequest], Response]) -> Response:
    conditions = {asks: stored.headers[name] for name, asks in _CONDITIONS.items() if name in stored.headers}
    fresh = send(replace(request, headers={**request.headers, **conditions}))
    if fresh.status != 304:
        return fresh
    headers = stored.headers.copy()
    updates = [
        pair for pair in fresh.headers.items() if pair[0].lower() not in {*FRAMING_HEADERS, "content-type"}
    ]
    for name in ("age", *(name for name, _ in updates)):
        headers.discard(name)
    headers.extend(updates)
    return replace(stored, headers=headers)


def _variant(request: HttpRequest, response: Response) -> dict[str, str | None]:
    # Many servers answer each origin differently without saying so.
    names = ["origin", *response.headers.get("vary", "").lower().replace(",", " ").split()]
    return {name: request.headers.get(name) for name in names}


def _lifetime(response: Response) -> float:
    """The seconds for which the response may be used without asking the site again."""
    headers = response.headers
    control, age = headers.get("cache-control", "").lower(), headers.get("age", "")
    if "no-cache" in control:
        return 0.0
    if max_age := _MAX_AGE.search(control):
        return float(max_age[1]) - (float(age) if age.isdecimal() else 0)
    if "expires" in headers:
        return seconds_until(headers["expires"], response, time.time()) or 0.0
    # A validator suggests a static file. Without one, or with a cookie, it may be made afresh for each page.
    is_static = any(name in headers for name in _CONDITIONS) and "set-cookie" not in headers
    return HEURISTIC_SECONDS if is_static else 0.0
