"""The HTTP downloader: one request gives one response, within the crawl's limits and guards."""

import re
import time
from functools import lru_cache, partial
from typing import cast

import requests
import urllib3

from crawler.errors import CrawleryError, LocalFault, PageError
from crawler.http.adapter import Adapter
from crawler.http.bodies import Body, read_body
from crawler.http.compression import ACCEPT_ENCODING
from crawler.http.connections import Attempt, Route, current_attempt, guard_proxied_host
from crawler.http.deadlines import Deadline
from crawler.http.digest import DigestLogins
from crawler.http.failures import FETCH_ERRORS, ProxyFailed, as_page_error, proxy_login_refused
from crawler.http.headers import TOKEN
from crawler.http.proxies import Proxies, Proxy, own_proxy
from crawler.model.download import HttpRequest, Response
from crawler.model.urls import origin_of, path_of, wire_url
from crawler.options import Options
from crawler.reasons import Reason

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
ACCEPT_LANGUAGE = "en-US,en;q=0.9"

# An idle connection may turn out to be closed, so only methods that are safe to send twice use one.
_SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
# The downloader sets these itself.
_RESERVED_HEADERS = frozenset({"content-length", "transfer-encoding", "proxy-authorization"})
# urllib3 adds these two of its own, unless it is given this marker.
_NO_DEFAULT_HEADERS = {
    name.lower(): (name, urllib3.util.SKIP_HEADER) for name in ("User-Agent", "Accept-Encoding")
}
# Printable ASCII, with no / or @ in the host.
_RESOLVED_URL = re.compile(r"https?://[!-.0-?A-~]+/[!-~]*")
_TOKEN = re.compile(TOKEN)
_LINE_BREAK = re.compile(r"[\r\n\0]")
_parse_origin = lru_cache(maxsize=4096)(urllib3.util.parse_url)


def default_headers(options: Options) -> dict[str, str]:
    """What every request says, unless it has a header of the same name."""
    return {
        "User-Agent": options.agent,
        "Accept": ACCEPT,
        "Accept-Encoding": ACCEPT_ENCODING,
        "Accept-Language": ACCEPT_LANGUAGE,
    }


class HttpDownloader:
    """Fetches for one crawl. Any number of threads or greenlets may share it."""

    adapter_class = Adapter

    def __init__(self, options: Options, ca_pem: str | None = None) -> None:
        self._options = options
        self._proxies = Proxies(options)
        self._adapter = self.adapter_class(options, ca_pem, self._fetch)
        self._logins = DigestLogins()
        defaults = default_headers(options)
        self._default_headers = {name.lower(): (name, _encode(value)) for name, value in defaults.items()}

    def fetch(self, request: HttpRequest, timeout: float | None = None) -> Response:
        """Return the response, whatever its status, or raise PageError. `timeout` replaces the crawl's."""
        if timeout is None:
            timeout = request.timeout or self._options.timeout
        return self._logins.fetch(request, partial(self._fetch, timeout=timeout), timeout)

    def close(self) -> None:
        self._adapter.close()

    def _fetch(self, request: HttpRequest, timeout: float, through: Proxy | None = None) -> Response:
        """`through` is the one proxy to use, in place of the crawl's choice."""
        deadline = Deadline(timeout)
        prepared = self._prepare(request)
        try:
            proxies = [through] if through else self._proxies_for(request)
        except CrawleryError as error:
            failure = PageError(Reason.PROXY, str(error), retryable=True)
            failure.was_not_sent = True
            raise failure from None
        for proxy in proxies:
            attempt = None
            try:
                attempt = _attempt_through(proxy, request, deadline)
                return self._fetch_in(attempt, request, prepared)
            except ProxyFailed as error:
                assert proxy
                proxy.record_failure()
                failure = error
                if deadline.passed:
                    break
            except FETCH_ERRORS as error:
                failure = as_page_error(error, deadline, timeout)
                failure.was_not_sent = not (attempt and (attempt.has_connected or attempt.reused_connection))
                if proxy and failure.retryable and not isinstance(failure, LocalFault):
                    proxy.record_unclear_failure()
                break
        raise failure

    def _proxies_for(self, request: HttpRequest) -> list[Proxy | None]:
        if request.proxy is None:
            return self._proxies.choices(origin_of(request.url), request.session)
        return [own_proxy(request.proxy) if request.proxy else None]

    def _prepare(self, request: HttpRequest) -> requests.PreparedRequest:
        """Build the request by hand, because requests would quote the URL again and read .netrc."""
        if not _RESOLVED_URL.fullmatch(request.url):
            raise PageError(Reason.BAD_REQUEST, "the URL is not a resolved http(s) URL")
        if not _TOKEN.fullmatch(request.method) or request.method == "CONNECT":
            raise PageError(Reason.BAD_REQUEST, f"{request.method!r} is not a method that can fetch a page")
        host = origin_of(request.url).partition("//")[2]
        headers: dict[str, tuple[str, bytes | str]] = {"host": ("Host", host.encode())}
        headers |= self._default_headers if request.has_default_headers else _NO_DEFAULT_HEADERS
        for name, value in request.headers.items():
            if not _TOKEN.fullmatch(name):
                raise PageError(
                    Reason.BAD_REQUEST, "a header's name may hold only letters, digits and hyphens"
                )
            if _LINE_BREAK.search(value):
                raise PageError(Reason.BAD_REQUEST, f"the value of the {name} header must be one line")
            if name.lower() not in _RESERVED_HEADERS:
                headers[name.lower()] = (name, _encode(value))
        if request.body is not None:
            headers["content-length"] = ("Content-Length", b"%d" % len(request.body))
        prepared = requests.PreparedRequest()
        prepared.method, prepared.url, prepared.body = request.method, request.url, request.body
        prepared.headers = dict(headers.values())  # type: ignore[assignment]
        return prepared

    def _fetch_in(
        self, attempt: Attempt, request: HttpRequest, prepared: requests.PreparedRequest
    ) -> Response:
        started, proxy = time.monotonic(), attempt.route.proxy
        if proxy:
            guard_proxied_host(attempt.route, attempt.deadline)
        token = current_attempt.set(attempt)
        try:
            raw = self._send(prepared, attempt)
            body, media_type, is_cut_off = self._read(raw, request, attempt)
        finally:
            current_attempt.reset(token)
        if proxy:
            proxy.record_success()
        return Response(
            request.url,
            raw.status,
            raw.headers,
            body or b"",
            media_type,
            time.monotonic() - started,
            body is not None,
            proxy=proxy.name if proxy else None,
            is_cut_off=is_cut_off,
        )

    def _send(self, prepared: requests.PreparedRequest, attempt: Attempt) -> urllib3.HTTPResponse:
        """Send the request. If the server had given up on the idle connection, send it on a new one."""
        # The adapter is called directly, because Session.send would triple the CPU time.
        try:
            raw = cast(urllib3.HTTPResponse, self._adapter.send(prepared, stream=True))
        except FETCH_ERRORS:
            if not attempt.reused_connection or attempt.deadline.passed:
                raise
        else:
            # Some servers send 408 as they close an idle connection.
            if not (attempt.reused_connection and raw.status == 408):
                return raw
            _release(raw)
        attempt.may_reuse_connection = attempt.reused_connection = False
        return self._send(prepared, attempt)

    def _read(self, raw: urllib3.HTTPResponse, request: HttpRequest, attempt: Attempt) -> Body:
        try:
            if raw.status == 407 and (proxy := attempt.route.forwarding_proxy):
                raise proxy_login_refused(proxy)
            return read_body(raw, request, self._options, attempt.deadline)
        except PageError as error:
            error.status = None if isinstance(error, ProxyFailed) else raw.status
            raise
        finally:
            _release(raw)


def _attempt_through(proxy: Proxy | None, request: HttpRequest, deadline: Deadline) -> Attempt:
    url, origin = wire_url(request.url), _parse_origin(origin_of(request.url))
    tls = origin.scheme == "https"
    port = (443 if tls else 80) if origin.port is None else origin.port
    route = Route((origin.host or "").strip("[]"), port, tls, proxy, request.allow_private)
    target = url if route.forwarding_proxy else path_of(url)
    return Attempt(route, target, deadline, may_reuse_connection=request.method in _SAFE_METHODS)


def _release(raw: urllib3.HTTPResponse) -> None:
    """Close the connection if part of the body is unread. Otherwise urllib3 has already pooled it."""
    if raw.connection:
        raw.close()
        raw.release_conn()


def _encode(value: str) -> bytes:
    """Use Latin-1, which sends a server's own bytes (a cookie, say) back unchanged, or else UTF-8."""
    try:
        return value.encode("latin-1")
    except UnicodeEncodeError:
        return value.encode(errors="replace")
