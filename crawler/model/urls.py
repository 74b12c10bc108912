"""URLs as a browser resolves them (the WHATWG URL Standard), and the key that says when two are one page."""

import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote_from_bytes, unquote

from ada_url import join_url

from crawler.errors import UsageError
from crawler.model.query_encoding import encode_query
from crawler.model.routes import split_route

_SCHEMES = ("http://", "https://")
_CONTROLS_AND_SPACE = "".join(map(chr, range(0x21)))
_ASCII = bytes(range(0x80))
_SURROGATE = re.compile("[\ud800-\udfff]")
# Most links are a prefix that names a folder ("https://host/", "/" or "../"), followed by a path and
# a query that resolving would leave as they are.
_PLAIN_LINK = re.compile(
    r"((?:https?:)?//[\w.:-]++/|/|(?:\.\.?/)*+)((?:[\w~-][\w.~%,+=()-]*+/?)++(?:\?[\w.~%,+=&:/;@-]*+)?)#?",
    re.ASCII,
)
# Longer URLs are resolved afresh each time, so that the cache stays small.
_LONGEST_CACHED = 500

# These parameters never change a page's content. "sid", "session" and "ref" often do, so they are kept.
_TRACKING = (
    r"utm_[^=&]*|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid"
    r"|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok"
)
_SESSION = r"jsessionid|phpsessid|aspsessionid[a-z]*|cfid|cftoken|oscsid|zenid"
_SESSION_IF_RANDOM = r"(?:sid|sessid|sessionid|session_id)=[0-9a-f]{32}"
_IGNORED_PARAMETER = re.compile(
    rf"(?<![^&])(?:(?:{_TRACKING}|{_SESSION})(?:=[^&]*)?|{_SESSION_IF_RANDOM})(?![^&])", re.IGNORECASE
)
# Java's ";jsessionid=..." and ASP.NET's "/(S(...))/".
_SESSION_IN_PATH = re.compile(r";(?:jsessionid|phpsessid)=[^;/]*|/\(S\([a-z0-9]{24}\)\)(?=/)", re.IGNORECASE)

# A path counts as a crawler trap when a run of segments comes this often in a row.
_REPEATS = 5
# One short segment may come more often, because sharded paths look like /0/0/0/0/0/7/photo.jpg.
_REPEATS_OF_SHORT_SEGMENT = 16
# Two relative links that lead to each other repeat segments in no fixed order, so totals count too.
_MAX_OF_ONE_SEGMENT = 8
# Short segments and parameters have no such total, but a long run that is made of very few is a trap too.
_LONG_RUN = 12
_REPEATS_IN_LONG_RUN = 4
# A list such as "count[]=1&count[]=1" repeats its values with good reason.
_LONG_RUN_OF_LIST_ITEMS = 60
# A query holds a URL, such as the way back from a login, whose query holds another, and so on.
_MAX_NESTED_QUERIES = 4
_QUERY_START = re.compile(r"(?:\?|%(?:25)*+3F)([\w.-]++)(?:=|%(?:25)*+3D)", re.IGNORECASE)


def resolve(href: str, base: str | None = None, encoding: str = "utf-8") -> str | None:
    """The URL that a browser would request for `href`, or None unless that is a valid http(s) URL.

    `encoding` is that of the page, which a browser uses for the query.
    """
    if encoding != "utf-8" and "?" in href:
        href = _with_encoded_query(href, encoding)
    url = _parse(href, base)
    if url is None:
        return None
    if "#" in url:
        url = url[: url.index("#")]
    if "@" in url:
        start = url.index("//") + 2
        at = url.find("@", start, url.index("/", start))
        if at >= 0:
            url = url[:start] + url[at + 1 :]
    return url


def resolve_all(hrefs: Iterable[str], base: str, encoding: str) -> dict[str, str]:
    """The URL of each valid link, in their order. For speed, each folder is resolved only once."""
    urls: dict[str, str] = {}
    folders: dict[str, str | None] = {}
    for href in dict.fromkeys(hrefs):
        if plain := _PLAIN_LINK.fullmatch(href):
            prefix, rest = plain.groups()
            if prefix not in folders:
                folders[prefix] = _resolve_folder(prefix, base)
            if folder := folders[prefix]:
                urls[href] = folder + rest
        elif url := resolve(href, base, encoding):
            urls[href] = url
    return urls


def _resolve_folder(prefix: str, base: str) -> str | None:
    """The cache is keyed by the folder of `base`, and not by its file or query, so that pages share it."""
    if len(prefix) + len(base) > _LONGEST_CACHED:
        return resolve(prefix or "./", base)
    if prefix.startswith(_SCHEMES):
        return _cached_resolve(prefix, None)
    path = base.partition("#")[0].partition("?")[0]
    if base.startswith(_SCHEMES) and path.count("/") > 2:
        base = path[: path.rindex("/") + 1]
    return _cached_resolve(prefix or "./", base)


_cached_resolve = lru_cache(maxsize=2048)(resolve)


def _parse(href: str, base: str | None) -> str | None:
    try:
        # join_url is Ada's fastest call, but needs a base. No relative URL resolves against about:blank.
        url = join_url(base or "about:blank", href)
    except ValueError:
        return _parse(_SURROGATE.sub("\ufffd", href), base) if _SURROGATE.search(href) else None
    return url if url.startswith(_SCHEMES) else None


def _with_encoded_query(href: str, encoding: str) -> str:
    """Ada knows only UTF-8, so it is given a query that is already escaped."""
    path, mark, query = href.strip(_CONTROLS_AND_SPACE).partition("#")[0].partition("?")
    query = re.sub("[\t\n\r]", "", query)
    # The "#" keeps a space that came before the fragment from being trimmed.
    return f"{path}{mark}{encode_query(query, encoding)}#"


def parse_url(text: str) -> str:
    """Resolve a URL that a user typed, or say what is wrong with it."""
    if url := resolve(text.strip()):
        return url
    shown = without_secrets(text.strip())
    meant = _probably_meant(shown)
    advice = f'did you mean "{meant}"?' if meant else 'write it like "https://example.com/page"'
    raise UsageError(f'"{shown}" is not an http(s) URL; {advice}')


def without_secrets(text: str) -> str:
    """A mistyped URL as an error message may show it: short, printable, and without its user and password."""
    before, at, after = text.rpartition("@")
    if at and ":" in before:
        scheme = re.match(r"\w*:?//|mailto:", before)
        text = f"{scheme[0] if scheme else ''}...@{after}"
    text = text if len(text) <= 200 else text[:200] + "..."
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _probably_meant(text: str) -> str | None:
    if typo := re.match(r"(h?t{1,3}p{1,2}|h[tp]{1,4}|hxxp)(s*)(?:[:;]/+|//+)(?=\w)", text, re.IGNORECASE):
        meant = ("https://" if typo[2] else "http://") + text[typo.end() :]
    elif re.match(r"(//)?([\w-]+(\.[\w-]+)+|localhost)(:\d+)?([/?#]|$)", text):
        meant = "https://" + text.removeprefix("//")
    else:
        return None
    return meant if meant != text and resolve(meant) else None


def credentials(text: str) -> str | None:
    """The "user:password" written in a typed URL."""
    url = _parse(text.strip(), None) if "@" in text else None
    written = url.split("/", 3)[2].rpartition("@")[0] if url else ""
    if not written:
        return None
    user, _, password = written.partition(":")
    return f"{unquote(user)}:{unquote(password)}"


def canonical(url: str) -> str:
    """A resolved URL without tracking parameters and a few session ids. Stored ids depend on this form."""
    if "?" not in url and ";" not in url and "(" not in url:
        return url
    if "#" in url:
        address, route = split_route(url)
        return canonical(address) + route
    start = _path_start(url)
    path, mark, query = url[start:].partition("?")
    removed = 1
    while removed:
        path, removed = _SESSION_IN_PATH.subn("", path)
    if _IGNORED_PARAMETER.search(query):
        query = "&".join(part for part in query.split("&") if part and not _IGNORED_PARAMETER.match(part))
        mark = "?" if query else ""
    return url[:start] + path + mark + query


def wire_url(url: str) -> str:
    """A resolved URL as it is sent. Chromium escapes one character more than the standard: "|" in a path."""
    url = url.partition("#")[0]
    if "|" not in url:
        return url
    path, mark, query = url.partition("?")
    return path.replace("|", "%7C") + mark + query


def _path_start(url: str) -> int:
    # "https://" is 8 characters long, and "http://" has at least one of the host after it.
    start = url.find("/", 8)
    return start if start >= 0 else len(url)


def origin_of(url: str) -> str:
    """Scheme, host and any port of a resolved URL: "https://example.com:8443"."""
    return url[: _path_start(url)]


def path_of(url: str) -> str:
    """Path and query of a resolved URL."""
    return url[_path_start(url) :].partition("#")[0] or "/"


def host_of(url: str) -> str:
    """The host of a resolved URL, without its port. An IPv6 address keeps its brackets."""
    host = url.split("/", 3)[2]
    return host if host.endswith("]") else host.rsplit(":", 1)[0]


def site_of(url: str) -> str:
    """What a seed brings into scope: its host and port, whatever the scheme and any "www."."""
    return url.split("/", 3)[2].removeprefix("www.")


def with_http(url: str) -> str:
    """An https URL with http in its place, for a seed that was typed without a scheme."""
    return "http" + url.removeprefix("https")


def ascii_host(name: str) -> str | None:
    """A typed domain as it appears in resolved URLs, or None if it cannot be one."""
    if re.search(r"[/\\?#@]|:[^\]]*$", name):
        return None
    url = resolve(f"http://{name}/")
    return host_of(url) if url else None


def repeats_itself(url: str) -> bool:
    """Whether the URL looks like a crawler trap, in which each page's links contain its own address."""
    if (
        "?" in url
        and len(names := _QUERY_START.findall(url)) > _MAX_NESTED_QUERIES
        and len(set(names)) < len(names)
    ):
        return True
    if url.count("&") >= _LONG_RUN - 1 and _repeats_parameters(url.partition("?")[2]):
        return True
    if url.count("/") < _REPEATS + 2:
        return False
    segments = path_of(url).partition("?")[0].split("/")[1:]
    if len(segments) - len(set(segments)) < _REPEATS - 1:
        return False
    words = [segment for segment in segments if not _is_short(segment)]
    if any(words.count(word) > _MAX_OF_ONE_SEGMENT for word in set(words)):
        return True
    names = [segment for segment in segments if segment and not segment.isdigit()]
    if len(set(names[-_LONG_RUN:])) > 1 and _ends_in_long_run(names, _LONG_RUN):
        return True
    return any(_has_period(segments, period) for period in range(1, len(segments) // _REPEATS + 1))


def _repeats_parameters(query: str) -> bool:
    """Whether links have kept adding the same few parameters, with the same values, to the page's query."""
    pairs = [pair for pair in query.split("&") if pair]
    is_list = "[" in query or "%5b" in query.lower()
    return _ends_in_long_run(pairs, _LONG_RUN_OF_LIST_ITEMS if is_list else _LONG_RUN)


def _ends_in_long_run(parts: list[str], shortest: int) -> bool:
    distinct = set()
    for length, part in enumerate(reversed(parts), 1):
        distinct.add(part)
        if length >= max(shortest, _REPEATS_IN_LONG_RUN * len(distinct)):
            return True
    return False


def _is_short(segment: str) -> bool:
    return len(segment) <= 2 or segment.isdigit()


def _has_period(segments: list[str], period: int) -> bool:
    """Whether some run of `period` segments repeats often enough in a row to be a trap."""
    run = 0
    for index in range(period, len(segments)):
        run = run + 1 if segments[index] == segments[index - period] else 0
        if run >= period * (_REPEATS - 1):
            unit = set(segments[index - period : index])
            if len(unit) > 1 or not _is_short(unit.pop()) or run >= _REPEATS_OF_SHORT_SEGMENT - 1:
                return True
    return False


def escape_header(value: str) -> str:
    """A URL from a header with its bytes beyond ASCII escaped, so that they go back as they came."""
    try:
        raw = value.encode("latin-1")
    except UnicodeEncodeError:
        return value
    return quote_from_bytes(raw, safe=_ASCII)
