"""The HTTP client: one request, one response, within the crawl's limits and guards."""

import http.client
import re
import ssl
import time
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from crawler.errors import CrawleryError, PageError
from crawler.http.bodies import read_body
from crawler.http.compression import ACCEPT_ENCODING
from crawler.http.connections import Connection, ProxyFailed, Route, describe, guard_proxied, login_refused
from crawler.http.deadlines import Deadline
from crawler.http.pool import POOL
from crawler.http.proxies import Proxies, Proxy
from crawler.http.replies import TOKEN, Reply
from crawler.model.messages import HttpRequest, Response
from crawler.model.urls import origin_of, path_of
from crawler.options import Options
from crawler.reasons import Reason

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"

# Only these go on a connection that may prove stale, since only these are safe to send twice.
_REPEATABLE = frozenset({"GET", "HEAD", "OPTIONS"})
# The client frames the body and talks to the proxy itself.
_RESERVED_HEADERS = frozenset({"content-length", "transfer-encoding", "proxy-authorization"})
# Printable ASCII, with no / or @ in the host.
_URL = re.compile(r"https?://[!-.0-?A-~]+/[!-~]*")
_LINE_BREAK = re.compile(r"[\r\n\0]")


class HttpDownloader:
    """One crawl's way to the web, for any number of threads or greenlets at once."""

    def __init__(self, options: Options, ca_pem: str | None = None) -> None:
        self._options = options
        self._ca_pem = ca_pem
        self._proxies = Proxies(options)
        self._adapter = _Adapter()
        self._closed = False
        defaults = {"User-Agent": options.agent, "Accept": ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        self._headers = {name.lower(): (name, _raw(value)) for name, value in defaults.items()}

    def fetch(self, fetch: HttpRequest, timeout: float | None = None) -> Response:
        """Any status is a Response; anything else is a PageError. `timeout` replaces the crawl's own."""
        seconds = self._options.timeout if timeout is None else timeout
        with Deadline(seconds) as deadline:
            failure = None
            for proxy in self._ways_to(fetch.url):
                try:
                    return self._fetch_through(proxy, fetch, deadline)
                except ProxyFailed as error:
                    assert proxy
                    proxy.rest()
                    failure = error
                    if deadline.passed:
                        break
                except (PageError, OSError, http.client.HTTPException, UnicodeError) as error:
                    named = _named(error, deadline, seconds)
                    if proxy and named.retryable:
                        proxy.doubt()
                    raise named from None
        assert failure
        raise failure

    def close(self) -> None:
        self._closed = True
        POOL.close(self)

    def _ways_to(self, url: str) -> list[Proxy | None]:
        if not _URL.fullmatch(url):
            raise PageError(Reason.BAD_REQUEST, "the URL is not a resolved http(s) URL")
        try:
            return self._proxies.choices(origin_of(url))
        except CrawleryError as error:
            raise PageError(Reason.PROXY, str(error), retryable=True) from None

    def _fetch_through(self, proxy: Proxy | None, fetch: HttpRequest, deadline: Deadline) -> Response:
        started = time.monotonic()
        route = Route(*_endpoint(origin_of(fetch.url)), proxy, fetch.allow_private, self._ca_pem)
        request = self._prepare(fetch, route)
        if proxy:
            guard_proxied(route, deadline)
        reply = self._send_on_idle(request, route, deadline) or self._send_on_new(request, route, deadline)
        try:
            if proxy and route.forwarded and reply.status == 407:
                raise login_refused(proxy)
            body, media_type = read_body(reply, fetch, self._options, deadline)
        except PageError as error:
            error.status = None if isinstance(error, ProxyFailed) else reply.status
            raise
        finally:
            self._release(request.connection, reply, deadline)
        if proxy:
            proxy.worked()
        seconds = time.monotonic() - started
        return Response(
            fetch.url, reply.status, reply.fields, body or b"", media_type, seconds, body is not None
        )

    def _prepare(self, fetch: HttpRequest, route: Route) -> "_Request":
        """By hand, since requests' own preparation would quote the URL afresh and read .netrc."""
        if not TOKEN.fullmatch(fetch.method) or fetch.method == "CONNECT":
            raise PageError(Reason.BAD_REQUEST, f"{fetch.method!r} is not a method that can fetch a page")
        headers = {"host": ("Host", origin_of(fetch.url).partition("//")[2].encode()), **self._headers}
        for name, value in fetch.headers.items():
            if not TOKEN.fullmatch(name):
                raise PageError(
                    Reason.BAD_REQUEST, "a header's name may hold only letters, digits and hyphens"
                )
            if _LINE_BREAK.search(value):
                raise PageError(Reason.BAD_REQUEST, f"the value of the {name} header must be one line")
            if name.lower() not in _RESERVED_HEADERS:
                headers[name.lower()] = (name, _raw(value))
        if fetch.body is not None:
            headers["content-length"] = ("Content-Length", b"%d" % len(fetch.body))
        if route.forwarded and route.proxy and route.proxy.authorization:
            headers["proxy-authorization"] = ("Proxy-Authorization", route.proxy.authorization.encode())
        request = _Request()
        request.method, request.url, request.body = fetch.method, fetch.url, fetch.body
        request.headers = dict(headers.values())  # type: ignore[assignment]
        return request

    def _send_on_idle(self, request: "_Request", route: Route, deadline: Deadline) -> Reply | None:
        """None when there is no idle connection, or it proves stale: that is not the request's failure."""
        if request.method not in _REPEATABLE:
            return None
        while (connection := POOL.take(self, route)) and not connection.resume(deadline):
            connection.close()
        if connection is None:
            return None
        try:
            reply = self._send(request, connection)
        except (PageError, OSError):
            deadline.left()
            return None
        # Some servers say 408 as they close a connection that they think idle.
        if reply.status == 408:
            self._release(connection, reply, deadline)
            return None
        return reply

    def _send_on_new(self, request: "_Request", route: Route, deadline: Deadline) -> Reply:
        connection = Connection(route, self)
        try:
            connection.open(deadline)
        except BaseException:
            connection.close()
            raise
        return self._send(request, connection)

    def _send(self, request: "_Request", connection: Connection) -> Reply:
        request.connection = connection
        try:
            reply: Reply = self._adapter.send(request, stream=True).raw
        except BaseException:
            connection.close()
            raise
        return reply

    def _release(self, connection: Connection, reply: Reply, deadline: Deadline) -> None:
        deadline.watch(None)
        reply.close()
        if reply.read_to_end and not (reply.will_close or deadline.passed or self._closed):
            POOL.keep(connection, self._options.host_concurrency)
        else:
            connection.close()


class _Request(requests.PreparedRequest):
    connection: Connection


class _Adapter(HTTPAdapter):
    """Sends each request on the connection that was chosen for it, and leaves the reply unread."""

    def get_connection_with_tls_context(self, request: Any, *_: Any, **__: Any) -> Any:
        return request.connection

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The connection's TLS context verifies. The inherited method would reload the CA bundle."""

    def request_url(self, request: Any, proxies: Any) -> str:
        url: str = request.url
        return url if request.connection.route.forwarded else path_of(url)

    def build_response(self, req: Any, resp: Any) -> requests.Response:
        response = requests.Response()
        response.raw = resp
        return response


@lru_cache(maxsize=4096)
def _endpoint(origin: str) -> tuple[str, int, bool]:
    try:
        parts = urlsplit(origin)
        tls = parts.scheme == "https"
        return parts.hostname or "", (443 if tls else 80) if parts.port is None else parts.port, tls
    except ValueError:
        raise PageError(Reason.BAD_REQUEST, f'"{origin}" has no valid host and port') from None


def _raw(value: str) -> bytes:
    """Latin-1 returns a server's own bytes, such as a cookie, as they came. Wider text goes as UTF-8."""
    try:
        return value.encode("latin-1")
    except UnicodeEncodeError:
        return value.encode(errors="replace")


def _named(error: Exception, deadline: Deadline, seconds: float) -> PageError:
    if isinstance(error, requests.ConnectionError):
        error = error.args[0]
    if isinstance(error, PageError) and (
        error.reason in (Reason.DNS, Reason.TOO_LARGE) or not deadline.passed
    ):
        return error
    if deadline.passed or isinstance(error, TimeoutError):
        detail = f"no whole answer within {seconds:g} s; --timeout allows more"
        return PageError(Reason.TIMEOUT, detail, retryable=True)
    if isinstance(error, UnicodeError):
        return PageError(Reason.BAD_REQUEST, "the host's name cannot be used with TLS")
    # A handshake that merely broke off is the network's fault, and may work the next time.
    broke_off = isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError | ssl.SSLSyscallError)
    if isinstance(error, ssl.SSLError) and not broke_off:
        return PageError(Reason.TLS, describe(error))
    return PageError(Reason.CONNECTION, describe(error), retryable=True)
