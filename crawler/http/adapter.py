"""The requests adapter that sends a request, and the urllib3 pools that keep its connections."""

import logging
import os
import resource
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import urllib3
from cachetools import LRUCache, TTLCache
from requests.adapters import HTTPAdapter

from crawler.http.connections import Route, TlsSettings, current_attempt
from crawler.http.failures import FETCH_ERRORS, original_error
from crawler.http.proxies import Proxy
from crawler.http.tls import USUAL_SETTINGS, IssuerNotFound, context_for, usual_context
from crawler.http.urllib3_internals import POOL_CLASSES, TLSPool
from crawler.model.download import HttpRequest, Response
from crawler.model.hot_path import short_lock
from crawler.model.urls import ascii_host
from crawler.options import Options
from crawler.wording import format_address

if TYPE_CHECKING:
    from crawler.http.intermediates import IntermediateFetcher

IDLE_SECONDS = 30.0
MAX_IDLE_CONNECTIONS = 1000
MAX_REMEMBERED_SERVERS = 1000


class Adapter(HTTPAdapter):
    """Sends a request along the route of `current_attempt`."""

    usual_tls_settings = USUAL_SETTINGS
    pool_classes = POOL_CLASSES

    def __init__(
        self,
        options: Options,
        ca_pem: str | None,
        fetch: Callable[[HttpRequest, float, Proxy | None], Response],
    ) -> None:
        """`fetch` is the downloader's own method, through which missing certificates are fetched."""
        super().__init__(max_retries=urllib3.Retry(total=False))
        self._options = options
        self._ca_pem = ca_pem
        self._fetch = fetch
        self._unverified = {(ascii_host(host) or host).strip("[].") for host in options.no_verify}
        # The settings that have worked, by host and port, where the usual ones did not.
        self._learned: LRUCache[tuple[str, int], TlsSettings] = LRUCache(MAX_REMEMBERED_SERVERS)
        self._learned_lock = short_lock()

    def send(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        """If the server's chain is incomplete, complete it and connect again. Nothing was sent before."""
        attempt, send = current_attempt.get(), partial(super().send, request, *args, **kwargs)
        if not attempt.route.tls:
            return send()
        server = attempt.route.host, attempt.route.port
        with self._learned_lock:
            settings = self._learned.get(server)
        verifies = server[0].rstrip(".") not in self._unverified
        first = settings = settings or self.usual_tls_settings._replace(verifies=verifies)
        completions = None
        while True:
            attempt.route = attempt.route._replace(tls_settings=settings)
            try:
                response = send()
                break
            except FETCH_ERRORS as error:
                cause = original_error(error)
                if not isinstance(cause, IssuerNotFound):
                    raise
                completions = completions or self._intermediates.completions(cause.chain, attempt)
                if not (intermediates := next(completions, None)):
                    raise
                settings = settings._replace(intermediates=intermediates)
        if settings is not first:
            self._remember(server, settings)
        return response

    def _remember(self, server: tuple[str, int], settings: TlsSettings) -> None:
        with self._learned_lock:
            self._learned[server] = settings

    @cached_property
    def _intermediates(self) -> "IntermediateFetcher":
        # Few crawls need the cryptography package, which is slow to import.
        from crawler.http.intermediates import IntermediateFetcher

        return IntermediateFetcher(self._fetch, self._options.allow_private)

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> urllib3.HTTPConnectionPool:
        attempt = current_attempt.get()
        pool = self._pool_for(attempt.route)
        # A proxy may use several addresses, and a resumed session would let the site link them.
        if isinstance(pool, TLSPool) and not attempt.route.proxy:
            attempt.resumption = pool.resumption
        return pool

    def _pool_for(self, route: Route) -> urllib3.HTTPConnectionPool:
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
        proxy = route.http_proxy
        # What was waived or fetched for a site does not apply to the proxy.
        context = proxy_context = usual_context(self._ca_pem) if proxy and proxy.tls else None
        if route.tls_settings:
            context = context_for(self._ca_pem, route.tls_settings)
        settings: dict[str, Any] = {
            "maxsize": min(self._options.host_concurrency, int(POOLS.cache.maxsize)),
            "ssl_context": context,
        }
        if proxy:
            headers = {"Proxy-Authorization": proxy.authorization} if proxy.authorization else {}
            if route.tls:
                # Before Python 3.12, CONNECT is sent without the Host header that some proxies require.
                headers["Host"] = format_address(route.host, route.port)
            manager: urllib3.PoolManager = urllib3.ProxyManager(
                proxy.url, proxy_headers=headers, proxy_ssl_context=proxy_context, **settings
            )
        else:
            manager = urllib3.PoolManager(**settings)
        manager.pool_classes_by_scheme = self.pool_classes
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
        self.lock = short_lock()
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
