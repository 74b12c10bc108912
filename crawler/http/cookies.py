"""Cookies by RFC 6265, with the limits and the Secure rules that browsers have added since.

Names and values are the raw bytes read as Latin-1, like headers. This module stores nothing. The caller
keeps each site's cookies, by the rules in cookie_jar.py.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList

from crawler.http.addresses import is_address
from crawler.http.headers import seconds_until
from crawler.model.cookie import Cookie
from crawler.model.download import Response
from crawler.model.urls import host_of, path_of, wire_url

MAX_COOKIE_BYTES = 4096
MAX_ATTRIBUTE_BYTES = 1024
MAX_PER_SITE = 180
MAX_LIFETIME_SECONDS = 400 * 86_400.0

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_INTEGER = re.compile(r"-?\d+", re.ASCII)
_WHITESPACE = " \t"
_public_suffixes = cache(PublicSuffixList)


@lru_cache(maxsize=8192)
def cookie_site(host: str) -> str:
    """Return the registrable domain, which is the widest domain that this host may set a cookie for."""
    if "." not in host or is_address(host):
        return host
    return _public_suffixes().privatesuffix(host) or host


def received_cookies(response: Response, now: float) -> list[Cookie]:
    """Return the valid cookies of a response, one for each key. An expired one means "delete this"."""
    lines = response.headers.getlist("set-cookie")
    # This bounds the work for one response. The jar chooses which of the rest to keep.
    del lines[2 * MAX_PER_SITE : -2 * MAX_PER_SITE]
    # Creation times are a microsecond apart, so that cookies are sent back in the order they came.
    cookies = (_parse_set_cookie(line, response, now, now + index / 1e6) for index, line in enumerate(lines))
    return list({cookie.key: cookie for cookie in cookies if cookie}.values())


def cookie_header(cookies: Iterable[Cookie], url: str, now: float) -> str | None:
    """Return the value of a request's Cookie header, or None if no cookie applies."""
    matching = matching_cookies(cookies, url, now)
    return to_header((cookie.name, cookie.value) for cookie in matching if not cookie.is_marker) or None


def to_header(names_and_values: Iterable[tuple[str, str]]) -> str:
    return "; ".join(f"{name}={value}" if name else value for name, value in names_and_values)


def matching_cookies(cookies: Iterable[Cookie], url: str, now: float) -> list[Cookie]:
    """Return the cookies that apply to a URL, in the order in which they are sent."""
    host, path, secure = host_of(url), _path(url), _is_secure(url)
    matching = [
        cookie
        for cookie in cookies
        if (host == cookie.domain if cookie.host_only else _domain_matches(host, cookie.domain))
        and _path_matches(path, wire_url(cookie.path))
        and (secure or not cookie.secure)
        and not cookie.expired(now)
    ]
    return sorted(matching, key=lambda cookie: (-len(cookie.path), cookie.created))


def _parse_set_cookie(line: str, response: Response, now: float, created: float) -> Cookie | None:
    pair, *rest = line.split(";")
    name, value = (part.strip(_WHITESPACE) for part in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or CONTROL_CHARACTER.search(line):
        return None
    attributes = [
        (label.strip(_WHITESPACE).lower(), text.strip(_WHITESPACE))
        for label, _, text in (attribute.partition("=") for attribute in rest)
        if len(text) <= MAX_ATTRIBUTE_BYTES
    ]
    last = dict(attributes)
    host = host_of(response.url)
    domain = last.get("domain", "").removeprefix(".").lower()
    if domain and not _domain_matches(host, domain):
        return None
    path = last.get("path", "")
    cookie = Cookie(
        name,
        value,
        domain or host,
        path if path.startswith("/") else _path(response.url).rpartition("/")[0] or "/",
        _expiry(_lifetime(attributes, response, now), now),
        host_only=not domain,
        secure="secure" in last,
        http_only="httponly" in last,
        created=created,
    )
    return cookie if _meets_secure_rules(cookie, response.url) else None


def _lifetime(attributes: list[tuple[str, str]], response: Response, now: float) -> float | None:
    """Return the seconds to live, from the last valid Max-Age, or else the last valid Expires."""
    for label, text in reversed(attributes):
        if label == "max-age" and _INTEGER.fullmatch(text):
            return float(text)
    for label, text in reversed(attributes):
        if label == "expires" and (seconds := seconds_until(text, response, now)) is not None:
            return seconds
    return None


def _expiry(lifetime: float | None, now: float) -> float | None:
    if lifetime is None:
        return None
    return now + min(lifetime, MAX_LIFETIME_SECONDS) if lifetime > 0 else 0.0


def _meets_secure_rules(cookie: Cookie, url: str) -> bool:
    """Check the __Secure- and __Host- name prefixes, and that only a secure URL sets a Secure cookie."""
    prefix = (cookie.name or cookie.value).lower()
    if prefix.startswith(("__secure-", "__host-")) and not (cookie.secure and cookie.name):
        return False
    if prefix.startswith("__host-") and not (cookie.host_only and cookie.path == "/"):
        return False
    return _is_secure(url) or not cookie.secure


def _is_secure(url: str) -> bool:
    """Like browsers, treat loopback hosts as secure even without https."""
    if url.startswith("https:"):
        return True
    host = host_of(url)
    return host in ("localhost", "[::1]") or (host.startswith("127.") and is_address(host))


def _domain_matches(host: str, domain: str) -> bool:
    # Requiring the same registrable domain rules out suffixes such as co.uk, and parts of an IP address.
    return host == domain or (host.endswith("." + domain) and cookie_site(host) == cookie_site(domain))


def _path_matches(path: str, cookie_path: str) -> bool:
    return path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/")


def _path(url: str) -> str:
    return path_of(wire_url(url)).partition("?")[0]
