"""Answering a single page from the archive, if a recent enough copy is there.

Single pages are archived in a hidden run for each day. Crawls whose row names the cache are looked in too.
"""

import threading
import time
from dataclasses import replace

from sqlalchemy import bindparam, select

from crawler.engine.interpret import outcome_of
from crawler.engine.redirects import PERMANENT_STATUSES
from crawler.features.archive.recording import capture_key, capture_of, stored_response
from crawler.frontier.identity import LATEST_IDENTITY
from crawler.frontier.protocol import Claim
from crawler.model.capture import Capture
from crawler.model.download import Download, HttpRequest, Response
from crawler.model.queued_request import PageTask, QueuedRequest
from crawler.model.record import Commit, StoreError
from crawler.model.rendering import NO_ACTIONS
from crawler.model.request import Request
from crawler.options import MB
from crawler.store.queries import with_body
from crawler.store.store import Store
from crawler.store.tables import caller_crawls, captures, runs

_DAY_SECONDS, _KEPT_DAYS = 86_400, 3
_MAX_BODY_BYTES, _MAX_UNWRITTEN_BYTES = 5 * MB, 50 * MB
_NAMES = {False: "(single pages)", True: "(single pages, also private)"}

_IS_IN_CACHE = (runs.c.crawl == bindparam("cache")) | runs.c.crawl.in_(
    select(caller_crawls.c.crawl).where(caller_crawls.c.cache == bindparam("cache"))
)
_FIND = select(captures.c.data).where(
    captures.c.key == bindparam("key"),
    select(runs.c.run)
    .where(runs.c.run == captures.c.run, runs.c.state != "deleting", _IS_IN_CACHE)
    .scalar_subquery()
    .is_not(None),
)


class PageCache:
    """A failing store only makes this miss. Call `write` about once a second."""

    def __init__(self, store: Store, *, allow_private: bool) -> None:
        # A server that must not reach private addresses must not show what another has got from them.
        self.name = _NAMES[allow_private]
        self._store, self._run_prefix = store, f"single-{allow_private:d}"
        self._unwritten: dict[int, Commit] = {}
        self._unwritten_bytes = 0
        self._lock = threading.Lock()

    def find(self, request: HttpRequest, max_age: float) -> tuple[Response, float] | None:
        """The response, and when it was fetched."""
        if not (max_age and _is_anonymous(request)):
            return None
        unwritten = self._unwritten.get(key := _key_of(request))
        if not (capture := unwritten.capture if unwritten else self._stored(key, request.url)):
            return None
        if capture.url != request.url or capture.fetched_at < time.time() - max_age:
            return None
        response = stored_response(capture, request.url, None)
        return (response, capture.fetched_at) if _can_be_reused(response) else None

    def _stored(self, key: int, url: str) -> Capture | None:
        try:
            with self._store.database.reading() as connection:
                found = map(Capture.from_json, connection.scalars(_FIND, {"key": key, "cache": self.name}))
                whole = (
                    one
                    for one in found
                    if one.url == url and one.status and not (one.problem or one.had_cookies)
                )
                newest = max(whole, key=lambda one: one.fetched_at, default=None)
                return newest and with_body(connection, newest)
        except StoreError:
            return None

    def keep(self, request: HttpRequest, response: Response) -> None:
        is_small = len(response.body) <= _MAX_BODY_BYTES and self._unwritten_bytes < _MAX_UNWRITTEN_BYTES
        if not (is_small and _is_anonymous(request) and _can_be_reused(response)):
            return
        key, now = _key_of(request), time.time()
        queued = QueuedRequest(request.url, {}, "render" if request.render else "fetch", hop_id=key)
        claim = Claim(PageTask("", "", 0, request.url, 0), queued, now)
        outcome = outcome_of(claim, Download(response), "done")
        capture = replace(capture_of(claim, outcome, LATEST_IDENTITY), key=key)
        with self._lock:
            self._unwritten[key] = Commit(int(now * 1e6), outcome.record, capture=capture)
            self._unwritten_bytes += sum(map(len, capture.blobs.values()))

    def write(self) -> None:
        with self._lock:
            batch, self._unwritten_bytes = dict(self._unwritten), 0
        try:
            if batch:
                run_id = f"{self._run_prefix}-{time.time() // _DAY_SECONDS:.0f}"
                self._store.begin_hidden_run(self.name, run_id)
                self._store.write(run_id, batch.values())
        finally:
            with self._lock:
                self._unwritten = {
                    key: commit for key, commit in self._unwritten.items() if batch.get(key) is not commit
                }

    def drop_old_days(self) -> None:
        is_old = runs.c.started_at < time.time() - _KEPT_DAYS * _DAY_SECONDS
        query = select(runs.c.id).where(runs.c.crawl.in_(_NAMES.values()), runs.c.state == "draft", is_old)
        for (run_id,) in self._store.database.rows(query):
            self._store.delete_draft(run_id)


def _key_of(request: HttpRequest) -> int:
    return capture_key(Request.from_fields(url=request.url), request.render)


def _is_anonymous(request: HttpRequest) -> bool:
    """Whether any caller would have got the same answer."""
    has_actions = request.actions != NO_ACTIONS or bool(request.source and request.source.actions())
    return request.method == "GET" and not (request.headers or has_actions)


def _can_be_reused(response: Response) -> bool:
    if response.status in PERMANENT_STATUSES:
        # The next hop may need the cookie, and the archive keeps no cookie's value.
        return not (response.stored_cookie_names or "Set-Cookie" in response.headers)
    is_whole = response.downloaded and not (response.rendering and response.rendering.cut_short)
    return response.status == 200 and is_whole
