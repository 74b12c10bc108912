"""The requests adapter that sends a request, and the urllib3 pools that keep its connections."""

import logging
import os
import resource
import threading
from contextlib import suppress
from typing import Any

import urllib3
from cachetools import TTLCache
from requests.adapters import HTTPAdapter

from crawler.http.connections import Route, current_attempt
from crawler.http.tls import tls_context
from crawler.http.urllib3_internals import POOL_CLASSES
from crawler.wording import format_address

IDLE_SECONDS = 30.0
MAX_IDLE_CONNECTIONS = 1000


class Adapter(HTTPAdapter):
    """Sends a request along the route of `current_attempt`."""

    def __init__(self, connections_per_host: int, ca_pem: str | None) -> None:
        super().__init__(max_retries=urllib3.Retry(total=False))
        self._connections_per_host = connections_per_host
        self._ca_pem = ca_pem

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> urllib3.HTTPConnectionPool:
        route = current_attempt.get().route
        with POOLS.lock, suppress(KeyError):
            # Storing the pool again restarts its idle time and updates its size.
            pool = POOLS.cache[self, route] = POOLS.cache[self, route]
            return pool
        # The lock is not held here, because the first TLS pool has to load the certificate authorities.
        pool = self._new_pool(route)
        with POOLS.lock:
            return POOLS.cache.setdefault((self, route), pool)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The pool's TLS context verifies. The inherited method would reload the CAs for each connection."""

    def request_url(self, request: Any, proxies: Any) -> str:
        """The connection sends the attempt's own target. From this URL, urllib3 only decides on a tunnel."""
        return "http://forwarded/" if current_attempt.get().route.forwarding_proxy else "/"

    def build_response(self, req: Any, resp: Any) -> Any:
        """Return urllib3's response. A requests.Response would copy the headers and parse the cookies."""
        return resp

    def close(self) -> None:
        with POOLS.lock:
            pools = [POOLS.cache.pop(key, None) for key in list(POOLS.cache) if key[0] is self]
        for pool in filter(None, pools):
            pool.close()

    def _new_pool(self, route: Route) -> urllib3.HTTPConnectionPool:
        proxy = route.proxy
        context = tls_context(self._ca_pem) if route.tls or (proxy and proxy.tls) else None
        settings: dict[str, Any] = {
            "maxsize": min(self._connections_per_host, int(POOLS.cache.maxsize)),
            "ssl_context": context,
        }
        if proxy:
            headers = {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}
            if route.tls:
                # Before Python 3.12, CONNECT is sent without the Host header that some proxies require.
                headers["Host"] = format_address(route.host, route.port)
            manager: urllib3.PoolManager = urllib3.ProxyManager(
                proxy.url, proxy_headers=headers, proxy_ssl_context=context, **settings
            )
        else:
            manager = urllib3.PoolManager(**settings)
        manager.pool_classes_by_scheme = POOL_CLASSES
        return manager.connection_from_host(route.host, route.port, "https" if route.tls else "http")


class PoolCache:
    """The pools of all crawls in this process, with one limit on the connections that they hold.

    A PoolManager limits only the number of its own pools, and there is one for each crawl and proxy.
    urllib3 closes a pool's connections once the cache has dropped it and no request is using it.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        # Leave most file descriptors to requests in progress, Redis and the user's own files.
        max_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        capacity = MAX_IDLE_CONNECTIONS
        if max_files != resource.RLIM_INFINITY:
            capacity = min(capacity, max_files // 4)
        self.lock = threading.Lock()
        self.cache: TTLCache[tuple[Adapter, Route], urllib3.HTTPConnectionPool] = TTLCache(
            capacity, IDLE_SECONDS, getsizeof=_connections_held
        )


def _connections_held(pool: urllib3.HTTPConnectionPool) -> int:
    """How many connections the pool will hold once the next request has taken or opened one."""
    assert pool.pool
    has_idle_connection = any(pool.pool.queue)
    return min(pool.num_connections + (not has_idle_connection), pool.pool.maxsize)


POOLS = PoolCache()
# A forked process must not use its parent's connections.
os.register_at_fork(after_in_child=POOLS.reset)

# urllib3 warns of things that we expect, such as a full pool. Its logs stay on for the user's own requests.
for _module in ("connection", "connectionpool", "response"):
    logging.getLogger(f"urllib3.{_module}").addFilter(lambda _: current_attempt.get(None) is None)
