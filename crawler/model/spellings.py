"""The many spellings that one page's URL may have, and the single form that they all come to.

Stored runs depend on these rules, so a change after a release needs a new version of `Identity`. Where a name
may also identify content, only the shape of its value makes it a session id: to fetch a page twice costs less
than to lose one.
"""

import re
from string import ascii_letters, digits, hexdigits

from crawler.model.routes import split_route
from crawler.model.urls import canonical, origin_of

_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")
_NORMAL_ESCAPES = {
    f"%{code}": character if (character := chr(int(code, 16))) in _UNRESERVED else f"%{code.upper()}"
    for code in (high + low for high in hexdigits for low in hexdigits)
}

_SESSION_NAMES = (
    r"jsessionid|phpsessid|phpsessionid|aspsessionid[a-z]*|asp\.net_sessionid|cfid|cftoken|cgisessid"
    r"|jservsessionid\w*|bv_sessionid|bv_engineid|oscsid|oscadminid|zenid|xtcsid|modsid|force_sid"
    r"|ci_session|cakephp|moodlesession"
)
_AMBIGUOUS_NAMES = r"sid|sess|session|_?sess(?:ion)?[_-]?id"
_HEX = "[0-9a-f]{32}"
# PHP's and ASP.NET's own ids. A word has no digit, a number has no letter, and a ULID starts with "01".
_BASE_32 = r"(?-i:(?=[a-z]*+\d)(?=\d*+[a-z])(?!01)(?:[0-9a-v]{26}|[0-9a-v]{32}|[a-z0-5]{24}))"
_SESSION_BY_SHAPE = rf"(?:{_AMBIGUOUS_NAMES})=(?:{_HEX}|{_BASE_32})|s={_HEX}"
# Some forums separate parameters with ";".
_IN_QUERY = re.compile(rf"[&;](?:(?:{_SESSION_NAMES})=[^&;]*+|{_SESSION_BY_SHAPE})(?![^&;])", re.IGNORECASE)
_PATH_PARAMETER = rf";(?:(?:{_SESSION_NAMES})=[^;/]*+|{_SESSION_BY_SHAPE})(?![^;/])"
# ASP.NET's "/(X(1)S(...)F(...))/", and the "/(...)/" of its first version.
_COOKIELESS_SEGMENT = r"/\((?:(?:X\(1\)|[ASF]\([\w-]{20,}+\))++|[a-z0-5]{24})\)(?=/)"
_IN_PATH = re.compile(f"{_PATH_PARAMETER}|{_COOKIELESS_SEGMENT}", re.IGNORECASE)
# This is how WordPress and others are searched, and a search may be for a hash.
_SEARCH = re.compile(r"/(?:search/?)?\?s=[^&;]*")


def normalized(url: str) -> str:
    """A canonical URL with normal percent-escapes (RFC 3986, section 6.2.2), and with no session id.

    `resolve` has already done the rest of that section: the case of the scheme and host, and dot segments.
    """
    if "#" in url:
        address, route = split_route(url)
        return normalized(address) + _with_normal_escapes(route)
    # Starting from the canonical form means that two URLs with one record id never count as two pages.
    url = canonical(url)
    if "%" in url and (plain := _with_normal_escapes(url)) != url:
        url = canonical(plain)
    if "|" in url:
        url = url.replace("|", "%7C")
    return _without_session_ids(url) if "=" in url or "(" in url else url


def _with_normal_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _NORMAL_ESCAPES[escape[0]], text)


def _without_session_ids(url: str) -> str:
    path, mark, query = url.partition("?")
    if ";" in path or "(" in path:
        origin = origin_of(path)
        path = origin + _IN_PATH.sub("", path.removeprefix(origin))
    rest, found = _IN_QUERY.subn("", f"&{query}")
    if found and not _SEARCH.fullmatch(f"{path.removeprefix(origin_of(path))}?{query}"):
        query = rest[1:]
        mark = "?" if query else ""
    return path + mark + query
