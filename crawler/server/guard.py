"""The checks that every request passes before its body is read, so that no route can forget one."""

import re
from collections.abc import Collection

from anyio import CapacityLimiter, to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crawler.errors import CrawleryError
from crawler.http.addresses import is_address
from crawler.options import MB
from crawler.server.problems import problem, problem_for, problem_of
from crawler.server.sessions import SESSION_COOKIE, has_csrf_token
from crawler.service.call_warnings import collected_warnings
from crawler.service.callers.keys import Caller, Keys
from crawler.wording import one_line, truncate

MAX_BODY_BYTES = 4 * MB
_OPEN_PATHS = ("/health", "/sign-in")
_SAFE_METHODS = ("GET", "HEAD")
_HOST = re.compile(r"(\[[0-9a-f:.]+\]|[\w.-]+?)\.?(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
# Proxies refuse a response whose headers are much longer than 4 kB.
_MAX_WARNINGS, _MAX_WARNING_LENGTH = 5, 400


class Guard:
    """It puts the caller in the request's state, and the warnings of the call in the response's headers."""

    def __init__(self, app: ASGIApp, keys: Keys, allowed_hosts: Collection[str]) -> None:
        self._app, self._keys = app, keys
        self._allowed_hosts = {"localhost", *allowed_hosts}
        self._threads = CapacityLimiter(8)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        with collected_warnings() as warnings:
            request.state.warnings = warnings

            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    headers = MutableHeaders(scope=message)
                    for name, value in _HEADERS.items():
                        headers.setdefault(name, value)
                    for warning in warnings[:_MAX_WARNINGS]:
                        headers.append("Crawlery-Warning", _as_header(warning))
                await send(message)

            try:
                refusal = await self._refusal(request)
            except CrawleryError as error:
                refusal = problem_of(request, error)
            return await (refusal or self._app)(scope, receive, send_with_headers)

    async def _refusal(self, request: HTTPConnection) -> Response | None:
        host, method = request.headers.get("Host", "").lower(), request.scope.get("method")
        if not self._is_own(host):
            return problem(403, "the Host header is not a name of this server; `serve --allow-host` adds one")
        if (origin := request.headers.get("Origin")) and origin.lower() not in (
            f"http://{host}",
            f"https://{host}",
        ):
            return problem(403, "the request comes from a page of another origin")
        if request.scope["path"] in _OPEN_PATHS:
            return None
        if not (caller := await self._caller(request)):
            advice = 'send a valid key, as "Authorization: Bearer KEY"'
            return problem_for(request, 401, advice, headers={"WWW-Authenticate": "Bearer"})
        # MCP sends every call as a POST, so its tools are checked one by one.
        if method not in _SAFE_METHODS and request.scope["path"] != "/mcp":
            caller.require_writing()
        length = request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > MAX_BODY_BYTES:
            return problem_for(request, 413, f"a request's body may have up to {MAX_BODY_BYTES // MB} MB")
        request.state.caller = caller
        return None

    def _is_own(self, host: str) -> bool:
        """A page can make its own name lead to this server, but it cannot do so with an address."""
        match = _HOST.fullmatch(host)
        return bool(match and (match[1] in self._allowed_hosts or is_address(match[1])))

    async def _caller(self, request: HTTPConnection) -> Caller | None:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer" and self._keys.is_operator_key(key := key.strip()):
            return self._keys.caller_with(key)
        if scheme.lower() == "bearer":
            return await to_thread.run_sync(self._keys.caller_with, key, limiter=self._threads)
        # A browser sends its cookie with requests that other pages make, and those lack the console's token.
        is_allowed = request.scope.get("method") in _SAFE_METHODS or has_csrf_token(request, self._keys)
        if is_allowed and (token := request.cookies.get(SESSION_COOKIE)):
            return await to_thread.run_sync(self._keys.caller_in_session, token, limiter=self._threads)
        return None


def _as_header(text: str) -> str:
    return truncate(ascii(one_line(text))[1:-1].replace("\\'", "'"), _MAX_WARNING_LENGTH).strip()
