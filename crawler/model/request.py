"""A request: a URL, the name of a parser, and JSON arguments."""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Mapping
from hashlib import blake2b
from json import dumps
from types import FunctionType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypedDict, Unpack, overload

from crawler.errors import UsageError, suggestion
from crawler.model import urls
from crawler.model.parsers import (
    ACTION_SETTINGS,
    BROWSER_SETTINGS,
    DEFAULT_PARSER,
    check_action,
    check_call,
    check_function,
    json_copy,
    name_arguments,
)
from crawler.model.routes import route_in, split_route

if TYPE_CHECKING:
    from crawler.parsing.page import Page

P = ParamSpec("P")

MAX_PRIORITY = 1_000_000
MAX_RETRIES = 1000
MAX_SESSION_NAME = 200

_TOKEN = re.compile(r"[A-Za-z0-9_!#$%&'*+.^`|~-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_BODY_HEADERS = frozenset({"content-encoding", "content-language", "content-location", "content-type"})
_HARMLESS_HEADERS = _BODY_HEADERS | {
    "accept",
    "accept-charset",
    "accept-encoding",
    "accept-language",
    "cache-control",
    "dnt",
    "from",
    "pragma",
    "range",
    "upgrade-insecure-requests",
    "user-agent",
    "x-requested-with",
}


class Changes(TypedDict, total=False):
    """What `Request.replace` takes."""

    url: str
    priority: int
    headers: Mapping[str, str]
    method: str
    body: bytes | str | None
    json: object
    key: str | None
    render: bool | None
    wait_for: str | None
    scroll: bool | None
    click: str | None
    act: Callable[[Any], Awaitable[object]] | None
    screenshot: bool | None
    retries: int | None
    session: str | None
    # This describes a seed as it was typed; spiders have no use for it.
    scheme_was_guessed: bool


class Request:
    """A page to fetch, and the parser to call with it as `parser(page, **arguments)`."""

    # An instance holds only what differs from these defaults, since most requests are plain links.
    url: str
    parser: str = DEFAULT_PARSER
    priority: int = 0
    method: str = "GET"
    body: bytes | None = None
    key: str | None = None
    render: bool | None = None
    wait_for: str | None = None
    # None leaves each of these three to the crawl's option. A `click` of "" clicks nothing.
    scroll: bool | None = None
    click: str | None = None
    screenshot: bool | None = None
    # The name of the function that works the page, and the function itself until the spider has checked it.
    act: str | None = None
    act_function: FunctionType | None = None
    # The hash route that the URL was written with. It joins the URL if the request is rendered.
    route: str = ""
    # This overrides the crawl's --retries, and the rule that a form is not sent twice.
    retries: int | None = None
    # The session that it and its children are pinned to.
    session: str | None = None
    # The session of the page that made it, if it depends on that one's cookies. Children do not inherit it.
    parent_session: str | None = None
    # It posts a form, so sending it twice might place an order twice.
    is_form: bool = False
    # It was made by `page.follow`, so the page chose its URL. This is not stored.
    is_followed_link: bool = False
    # The URL was typed without a scheme, so https is tried first and then http.
    scheme_was_guessed: bool = False
    credentials: str | None = None
    # The parser as it was given, until the spider has looked up the name that workers know it by.
    function: Callable[..., object] | None = None

    @overload
    def __init__(
        self, url: str, parser: Callable[Concatenate[Page, P], object], /, *args: P.args, **kwargs: P.kwargs
    ) -> None: ...
    @overload
    def __init__(self, url: str, parser: str | None = None, /, **arguments: object) -> None: ...
    def __init__(self, url: str, parser: Any = None, /, *values: Any, **arguments: Any) -> None:
        vars(self).update(_url_state(url), **_parser_state(parser, values, arguments))

    @classmethod
    def to(
        cls, url: str, parser: Any, values: tuple[object, ...], arguments: dict[str, Any], **fields: Any
    ) -> Request:
        """The same as calling the class, for a URL that is already resolved."""
        return cls.from_fields(url=url, **_parser_state(parser, values, arguments), **fields)

    @classmethod
    def restore(cls, url: str, extras: Mapping[str, Any]) -> Request:
        """The request that `extras()` was taken from."""
        state = {**extras, "url": url}
        if "body" in state:
            state["body"] = b64decode(state["body"])
        if "bare" in state:
            state["scheme_was_guessed"] = state.pop("bare")
        return cls.from_fields(**state)

    @classmethod
    def from_fields(cls, **fields: Any) -> Request:
        """A request with these values, which are not checked."""
        request = object.__new__(cls)
        object.__setattr__(request, "__dict__", fields)
        return request

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(vars(self).get("arguments", ()))

    @property
    def headers(self) -> dict[str, str]:
        return dict(vars(self).get("headers", ()))

    def replace(self, **changes: Unpack[Changes]) -> Request:
        """A changed copy. `headers` add to those it has; `body` or `json` turns a GET into a POST."""
        state = dict(vars(self))
        for name, value in changes.items():
            state |= _changed_state(name, value, state)
        if state.get("body") is not None and state.get("method", "GET") == "GET" and "method" not in changes:
            state["method"] = "POST"
        if "render" not in changes and any(state.get(name) for name in BROWSER_SETTINGS):
            state["render"] = True
        request = self.from_fields(**state)
        return request if request.render is None else request.routed(request.render)

    def routed(self, is_rendered: bool) -> Request:
        """A copy whose URL ends in its hash route if it is rendered, and otherwise does not."""
        if not self.route and "#" not in self.url:
            return self
        url, route = split_route(self.url)
        route = route or self.route
        changed = {"url": url + route, "route": ""} if is_rendered else {"url": url, "route": route}
        return self.from_fields(**vars(self) | changed)

    def with_route(self, route: str) -> Request:
        return self.from_fields(**vars(self) | {"route": route}) if route else self

    def at(self, url: str) -> Request:
        """A copy for another spelling of its URL."""
        return self if url == self.url else self.from_fields(**vars(self) | {"url": url})

    def named(self, parser: str) -> Request:
        """A copy whose parser is given by this name, and no longer as a function."""
        return self.from_fields(**vars(self) | {"parser": parser, "function": None})

    def with_arguments(self, arguments: Mapping[str, object]) -> Request:
        return self.from_fields(**vars(self) | _parser_state(None, (), dict(arguments)))

    def with_named_action(self, name: str) -> Request:
        return self.from_fields(**vars(self) | {"act": name, "act_function": None})

    def with_headers(self, headers: Mapping[str, str]) -> Request:
        """A copy that has exactly these headers, which are not checked."""
        return self.from_fields(**vars(self) | {"headers": headers})

    def inheriting(self, session: str) -> Request:
        """A copy that is pinned to its parent's session, unless it was given one of its own, or None."""
        return self.from_fields(**{"session": session} | vars(self))

    def continued_in(self, session: str) -> Request:
        return self.from_fields(**vars(self) | {"parent_session": session})

    def as_form(self) -> Request:
        """A copy that is marked as the submission of a form, unless it is a GET."""
        return self.from_fields(**vars(self) | {"is_form": self.method != "GET"})

    def redirected(self, url: str, status: int, referer: str | None = None) -> Request:
        """The request that follows a redirect, by the Fetch standard's "HTTP-redirect fetch".

        `referer` is the header that the referrer policy gave for this request.
        """
        # As in a browser, the route stays unless the redirect names another.
        url += "" if "#" in url else split_route(self.url)[1]
        state = {**vars(self), "url": url, "scheme_was_guessed": False}
        headers = self.headers
        if (status in (301, 302) and self.method == "POST") or (status == 303 and self.method != "HEAD"):
            state |= {"method": "GET", "body": None, "is_form": False}
            headers = {name: value for name, value in headers.items() if name.lower() not in _BODY_HEADERS}
        if self.headers.get("Referer") == referer:
            # A form's own Referer came from its page's policy, which each hop applies anew.
            headers.pop("Referer", None)
        if urls.origin_of(url) != urls.origin_of(self.url):
            state["credentials"] = None
            headers = {name: value for name, value in headers.items() if is_harmless_header(name)}
        return self.from_fields(**state | {"headers": headers})

    def extras(self) -> dict[str, Any]:
        """What differs from a plain request for the URL, ready for JSON. Credentials are left out."""
        extras = {
            name: value
            for name, value in vars(self).items()
            if name in _STORED_FIELDS and value != getattr(_DEFAULTS, name)
        }
        if self.scheme_was_guessed:
            # Stored fields keep the spelling that they were released with.
            extras["bare"] = True
        if self.body is not None:
            extras["body"] = b64encode(self.body).decode()
        return extras

    def actions(self) -> dict[str, object]:
        """The settings that it has of its own for what a browser does on its page."""
        own = vars(self)
        return {name: own[name] for name in ACTION_SETTINGS if own.get(name)} if "render" in own else {}

    def fingerprint(self) -> int:
        """A hash that duplicate requests share. It is stored, so the formula must never change."""
        is_plain = self.method == "GET" and self.parser == DEFAULT_PARSER and not self.body
        rest = [part for part in (self.session, self.actions()) if part]
        if is_plain and self.key is None and not rest:
            return url_fingerprint(self.url)
        head = dumps([self.method, urls.canonical(self.url), self.parser, self.key, *rest])
        return hash64(head.encode() + (self.body or b""))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a request cannot be changed; make a copy with .replace({name}=...)")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Request) and (self.url, self.extras()) == (other.url, other.extras())

    def __hash__(self) -> int:
        return self.fingerprint()

    def __repr__(self) -> str:
        # Headers, body and the arguments' values may hold secrets.
        return f"<Request {self.method} {self.url} for {self.parser}({', '.join(('page', *self.arguments))})>"


_DEFAULTS = Request.from_fields()
_STORED_FIELDS = {
    "parser",
    "arguments",
    "priority",
    "headers",
    "method",
    "body",
    "key",
    *BROWSER_SETTINGS,
    "retries",
    "is_form",
    "session",
    "parent_session",
}


def url_fingerprint(url: str) -> int:
    """The fingerprint of a plain request for a resolved URL."""
    return hash64(urls.canonical(url).encode())


def is_harmless_header(name: str) -> bool:
    """Whether a header may go to any origin. Any header not known to be harmless could hold a secret."""
    name = name.lower()
    return name in _HARMLESS_HEADERS or name.startswith(("sec-ch-", "sec-fetch-"))


def hash64(data: bytes) -> int:
    """A signed 64-bit hash. Ids made with it are stored, so it must never change."""
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def _url_state(url: object) -> dict[str, Any]:
    if not isinstance(url, str):
        raise UsageError(f"a request's URL must be text, not {type(url).__name__}; or use page.follow(link)")
    address = {"url": urls.parse_url(url), "route": route_in(url.strip())}
    if "@" in url and (credentials := urls.credentials(url)):
        address["credentials"] = credentials
    return address


def _parser_state(parser: Any, values: tuple[object, ...], arguments: dict[str, Any]) -> dict[str, Any]:
    if parser is None and callable(arguments.get("parser")):
        parser = arguments.pop("parser")
    state: dict[str, Any] = {}
    if isinstance(parser, str):
        state["parser"] = parser
    elif parser is not None:
        check_function(parser)
        state = {"parser": parser.__name__, "function": parser}
    if values:
        arguments = dict(**name_arguments(state.get("function"), values), **arguments)
    if "function" in state:
        check_call(parser, tuple(arguments))
    if arguments:
        state["arguments"] = {name: json_copy(value, name) for name, value in arguments.items()}
    return state


def _changed_state(name: str, value: object, state: Mapping[str, Any]) -> dict[str, Any]:
    match name, value:
        case "url", _:
            address = _url_state(value)
            same_host = urls.host_of(address["url"]) == urls.host_of(state["url"])
            return address if same_host else {"credentials": None, **address}
        case "priority", int(number) if abs(number) <= MAX_PRIORITY:
            return {name: int(number)}
        case "retries", int(number) if 0 <= number <= MAX_RETRIES and not isinstance(number, bool):
            return {name: number}
        case "session", str(text) if 0 < len(text) <= MAX_SESSION_NAME and text.isprintable():
            return {name: text}
        case "headers", Mapping() as headers:
            return {name: merge_headers(state.get("headers", {}), headers)}
        case "method", str(method) if _TOKEN.fullmatch(method):
            return {name: method.upper()}
        case "body", str(text):
            return {name: text.encode()}
        case "act", FunctionType() as function:
            check_action(function)
            return {name: function.__name__, "act_function": function}
        case "act", None:
            return {name: None, "act_function": None}
        case "json", _:
            # A Content-Type that the request already has is kept.
            headers = merge_headers({"Content-Type": "application/json"}, state.get("headers", {}))
            return {"body": dumps(json_copy(value, name), separators=(",", ":")).encode(), "headers": headers}
        case (
            ("body", bytes() | None)
            | ("key" | "wait_for" | "click", str() | None)
            | ("render" | "scroll" | "screenshot", bool() | None)
            | ("retries" | "session", None)
            | ("scheme_was_guessed", bool())
        ):
            return {name: value}
    if name not in _EXPECTED:
        raise UsageError(f'replace() has no "{name}"{suggestion(name, ["url", "json", *_EXPECTED])}')
    is_shown = name in ("priority", "retries", "method", "session")
    shown = f"{value!r:.60}" if is_shown else f"of type {type(value).__name__}"
    raise UsageError(f"{name} is {shown}, but must be {_EXPECTED[name]}")


_EXPECTED = {
    "priority": f"a whole number from -{MAX_PRIORITY} to {MAX_PRIORITY}",
    "retries": f"a whole number from 0 to {MAX_RETRIES}",
    "headers": "a dict of names and values",
    "method": 'an HTTP method such as "POST"',
    "body": "text or bytes; to send JSON, use json=",
    "key": "text",
    "session": f"a name of 1 to {MAX_SESSION_NAME} printable characters, or None",
    "render": "True or False",
    "wait_for": "a CSS selector",
    "scroll": "True or False",
    "click": "a CSS selector",
    "act": "a function of the spider, written as: async def name(tab)",
    "screenshot": "True or False",
}


def merge_headers(headers: Mapping[str, str], added: Mapping[Any, object]) -> dict[str, str]:
    merged = {name.lower(): (name, value) for name, value in headers.items()}
    for name, value in added.items():
        if not isinstance(name, str) or not _TOKEN.fullmatch(name):
            raise UsageError("a header's name must be one word, like Accept-Language")
        if not isinstance(value, str) or _CONTROL.search(value):
            raise UsageError(f'the value of header "{name}" must be one line of text')
        merged[name.lower()] = name, value.strip()
    return dict(merged.values())
