"""What rendering has changed so far, for each kind of URL. A run's workers share this through Redis."""

import json
import threading
from dataclasses import astuple

from cachetools import TTLCache

from crawler.engine.auto_render.signs import Sign, kind_of
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.layout import SINGLE_PAGES, Key

# So many renderings must agree before they decide for other pages.
_ENOUGH = 3
# This count stands for a group in which rendering has changed a page. It stays, whatever comes later.
_HAS_CHANGED = -1
_MAX_KINDS = 10_000
# After this long, a page of a kind that always needs the browser is fetched plainly again, to check that.
_RECHECK_SECONDS = 10


class RenderMemory:
    """The fields of its hash are these:

    group:GROUP     how many of a `Sign.group` rendering has left as they were, or _HAS_CHANGED
    changed:KIND    how many pages of a kind it has changed
    plain:KIND      set if some page of that kind has not needed it
    sign:REQUEST    the `Sign` of a request that is on its way to a browser
    """

    def __init__(self, redis: RedisConnection, run_id: str = SINGLE_PAGES) -> None:
        self._redis, self._run_id = redis, run_id
        self._key = redis.key(Key.RENDERINGS, run=run_id)
        self._noted_as_plain: set[str] = set()
        self._always_rendered: TTLCache[str, bool] = TTLCache(_MAX_KINDS, _RECHECK_SECONDS)
        self._lock = threading.Lock()

    def always_needs_browser(self, url: str) -> bool:
        """Whether the plain fetch can be spared. This asks nothing of Redis."""
        with self._lock:
            return kind_of(url) in self._always_rendered

    def is_worth_rendering(self, url: str, sign: Sign) -> bool:
        kind = kind_of(url)
        unchanged, changed, plain = self._counts(f"group:{sign.group}", f"changed:{kind}", f"plain:{kind}")
        if changed >= _ENOUGH and not plain:
            with self._lock:
                self._always_rendered[kind] = True
        return sign.is_blank or unchanged < _ENOUGH

    def note_plain(self, url: str) -> None:
        if (kind := kind_of(url)) not in self._noted_as_plain and len(self._noted_as_plain) < _MAX_KINDS:
            self._noted_as_plain.add(kind)
            self._set({f"plain:{kind}": 1})

    def note_rendered(self, url: str, sign: Sign, *, has_changed: bool) -> None:
        kind, group = kind_of(url), f"group:{sign.group}"
        unchanged, changed = self._counts(group, f"changed:{kind}")
        if has_changed:
            self._set({group: _HAS_CHANGED, f"changed:{kind}": changed + 1})
        elif unchanged != _HAS_CHANGED:
            self._set({group: unchanged + 1, f"plain:{kind}": 1})

    def keep_sign(self, request_id: int, sign: Sign) -> None:
        self._set({f"sign:{request_id}": json.dumps(astuple(sign))})

    def take_sign(self, request_id: int) -> Sign | None:
        if not (text := self._redis.command("HGET", self._key, f"sign:{request_id}")):
            return None
        self._set({f"sign:{request_id}": ""})
        return Sign(*json.loads(text))

    def _counts(self, *fields: str) -> list[int]:
        return [int(value or 0) for value in self._redis.command("HMGET", self._key, *fields)]

    def _set(self, values: dict[str, object]) -> None:
        self._redis.script("note_renderings", run=self._run_id, values=values)
