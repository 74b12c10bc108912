"""A frontier in memory, for crawls that fetch nothing: a reparse, and a spider's tests.

It admits requests as frontier/lua/lib/admission.lua does, without the caps that guard a site or Redis.
"""

from collections.abc import Iterable
from heapq import heappop, heappush

from crawler.engine import endings
from crawler.engine.endings import Ending
from crawler.frontier.discovery import Discovery, Found, lane_of
from crawler.frontier.entries import Candidate, QueuedRequest
from crawler.model.request import Request
from crawler.model.urls import site_of
from crawler.options import Options


class Walk:
    def __init__(self, seeds: Iterable[Request], options: Options) -> None:
        self._options = options
        self._discovery = Discovery(options)
        self._scope: set[str] = set()
        self._seen: set[int] = set()
        self._queue: list[tuple[int, int, bool, int, str]] = []
        for seed in seeds:
            self._scope.add(site_of(seed.url))
            self._admit(
                Candidate.of(
                    QueuedRequest(seed.url, seed.extras(), lane_of(seed, options), role="seed"), "seed"
                )
            )

    def pop(self) -> QueuedRequest | None:
        """The next request, or None if none is waiting."""
        return QueuedRequest.decode(heappop(self._queue)[-1]) if self._queue else None

    def next_depth(self) -> int | None:
        """Under a depth limit, the level of the next request. A level must end before the next begins."""
        return self._queue[0][0] if self._queue else None

    def settle(self, entry: QueuedRequest, ending: Ending) -> list[tuple[str, str]]:
        """Queue what a request led to. Returns the URLs that were refused, each with its reason."""
        if site := endings.site_that_joins_scope(entry, ending):
            self._scope.add(site)
        found, refused = Found(), {}
        for other, kind in ending.others:
            self._discovery.offer(found, other, kind)
        self._discovery.offer_links(found, ending.output, entry, entry.id, "", len(self._scope))
        for position, candidate in enumerate(found.candidates):
            if reason := self._admit(candidate):
                refused[position] = reason
        self._discovery.learn(found, refused, len(self._scope))
        urls = {position: QueuedRequest.decode(found.candidates[position].entry).url for position in refused}
        return found.refusals + [(urls[position], reason) for position, reason in refused.items()]

    def _admit(self, candidate: Candidate) -> str | None:
        if int(candidate.fingerprint) in self._seen:
            return None
        if candidate.site and candidate.site not in self._scope:
            return "out_of_scope"
        level = 0
        if self._options.max_depth is not None:
            level = QueuedRequest.decode(candidate.entry).depth
            if level > self._options.max_depth and candidate.kind != "sitemap":
                return "too_deep"
        self._seen.add(int(candidate.fingerprint))
        place = (level, -candidate.priority, candidate.kind != "redirect", len(self._seen))
        heappush(self._queue, (*place, candidate.entry))
        return None
