"""The idle connections of a process.

urllib3 bounds them host by host and keeps them for ever. A crawl of thousands of hosts needs one
bound over all of them, and a long crawl must notice when a site moves.
"""

import os
import resource
import threading
import time
from collections import OrderedDict

from crawler.http.connections import Connection, Route
from crawler.http.ticker import Ticker

IDLE_SECONDS = 30.0
LIFETIME_SECONDS = 300.0
MAX_IDLE = 1000


class Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget every connection, as a forked process must: they are its parent's."""
        self._lock = threading.Lock()
        self._by_route: dict[tuple[object, Route], list[Connection]] = {}
        self._idle_since: OrderedDict[Connection, float] = OrderedDict()
        self._sweeper = Ticker(1.0, self._sweep)
        # Most of the allowance is left to requests in flight, Redis and the user's own files.
        allowance = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._room = MAX_IDLE if allowance == resource.RLIM_INFINITY else min(allowance // 4, MAX_IDLE)

    def take(self, owner: object, route: Route) -> Connection | None:
        """The connection used last, which the server is the least likely to have closed."""
        with self._lock:
            idle = self._by_route.get((owner, route))
            return self._remove(idle[-1]) if idle else None

    def keep(self, connection: Connection, most_per_route: int) -> None:
        now = time.monotonic()
        if now - connection.opened >= LIFETIME_SECONDS:
            connection.close()
            return
        surplus = None
        with self._lock:
            idle = self._by_route.setdefault((connection.owner, connection.route), [])
            idle.append(connection)
            self._idle_since[connection] = now
            if len(idle) > most_per_route:
                surplus = self._remove(idle[0])
            elif len(self._idle_since) > self._room:
                surplus = self._remove(next(iter(self._idle_since)))
        if surplus:
            surplus.close()
        self._sweeper.wake()

    def close(self, owner: object) -> None:
        with self._lock:
            owned = [self._remove(each) for each in list(self._idle_since) if each.owner is owner]
        for connection in owned:
            connection.close()

    def _sweep(self) -> bool:
        limit = time.monotonic() - IDLE_SECONDS
        with self._lock:
            old = [self._remove(each) for each, since in list(self._idle_since.items()) if since <= limit]
        for connection in old:
            connection.close()
        return bool(self._idle_since)

    def _remove(self, connection: Connection) -> Connection:
        key = (connection.owner, connection.route)
        del self._idle_since[connection]
        self._by_route[key].remove(connection)
        if not self._by_route[key]:
            del self._by_route[key]
        return connection


POOL = Pool()
os.register_at_fork(after_in_child=POOL.reset)
