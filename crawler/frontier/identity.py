"""Which requests count as the same one. The rules have versions, because a run's seen set depends on them."""

import json
import re
from dataclasses import dataclass
from enum import IntEnum
from urllib.parse import unquote_plus

from crawler.model.request import Request, hash64
from crawler.model.routes import split_route
from crawler.model.spellings import normalized
from crawler.model.urls import canonical
from crawler.options import Options

_sorted_json = json.JSONEncoder(sort_keys=True).encode
# Not every header can count. One that is new for each request, such as a signature, would defeat dedup.
_SELECTING = re.compile(
    r"accept(?!-encoding)(-.+)?|prefer|x-requested-with|hx-request|x-pjax|turbo-frame|x-inertia|soapaction"
    r"|(.+-)?(range|language|lang|locale|currency|country|region|market|api-version|page|offset|cursor)",
    re.IGNORECASE,
)


class Identity(IntEnum):
    """A run keeps the version that it began with. Under another, it would fetch its pages a second time."""

    # Tracking parameters and a few session ids are ignored.
    V1 = 1
    # So are the spelling of percent-escapes, and more session ids.
    V2 = 2
    # Requests are different if they differ in a header that selects the content, such as Accept-Language.
    V3 = 3

    def key(self, url: str) -> str:
        """The form that all spellings of a page's URL share. URLs that share V1's key share V2's too."""
        return canonical(url) if self is Identity.V1 else normalized(url)

    def of(self, request: Request) -> int:
        """The fingerprint under which the seen set knows a request."""
        if self is not Identity.V1:
            request = request.at(normalized(request.url))
        return self.own_id(request) or request.fingerprint()

    def own_id(self, request: Request) -> int | None:
        """An id in place of its fingerprint, if only its headers tell it from other requests."""
        headers = self.selecting_headers(request)
        return hash64(_sorted_json([request.fingerprint(), headers]).encode()) if headers else None

    def selecting_headers(self, request: Request) -> dict[str, str]:
        """Its headers that choose among the answers of its URL, with their names in lower case."""
        if self < Identity.V3:
            return {}
        return {name.lower(): text for name, text in request.headers.items() if _SELECTING.fullmatch(name)}

    def variant_of(self, request: Request, fingerprint: int) -> str:
        """A hash that also covers the arguments and headers, or "" if the request has none.

        Duplicates whose variants differ are counted. A run under V1 did not keep its variants, so has none.
        """
        arguments = request.arguments
        # A form names its page in Referer, so the same form would differ from page to page.
        headers = {name.lower(): text for name, text in request.headers.items() if name.lower() != "referer"}
        if self is Identity.V1 or not (arguments or headers):
            return ""
        return str(hash64(_sorted_json([fingerprint, arguments, headers]).encode()))

    def of_url(self, url: str) -> int:
        return hash64(self.key(url).encode())


LATEST_IDENTITY = Identity.V3


@dataclass(frozen=True)
class IdentityWithParams:
    """An `Identity` with --ignore-param and --sort-params. A URL is still sent as it was found."""

    version: Identity
    ignored: frozenset[str]
    sorts: bool

    def key(self, url: str) -> str:
        return self.version.key(self._simplified(url))

    def of(self, request: Request) -> int:
        return self.version.of(request.at(self._simplified(request.url)))

    def own_id(self, request: Request) -> int | None:
        return self.version.own_id(request)

    def selecting_headers(self, request: Request) -> dict[str, str]:
        return self.version.selecting_headers(request)

    def variant_of(self, request: Request, fingerprint: int) -> str:
        return self.version.variant_of(request, fingerprint)

    def of_url(self, url: str) -> int:
        return self.version.of_url(self._simplified(url))

    def _simplified(self, url: str) -> str:
        # A hash route may have a query of its own.
        return "".join(map(self._with_simplified_query, split_route(self.version.key(url))))

    def _with_simplified_query(self, text: str) -> str:
        path, _, query = text.partition("?")
        if "*" in self.ignored:
            return path
        kept = [
            part
            for part in query.split("&")
            if part and unquote_plus(part.partition("=")[0]) not in self.ignored
        ]
        return f"{path}?{'&'.join(sorted(kept) if self.sorts else kept)}" if kept else path


IdentityRules = Identity | IdentityWithParams


def identity_rules(version: int, options: Options) -> IdentityRules:
    if options.ignore_param or options.sort_params:
        return IdentityWithParams(Identity(version), frozenset(options.ignore_param), options.sort_params)
    return Identity(version)
