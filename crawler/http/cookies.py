"""Cookies by RFC 6265, with the limits and the Secure rules that browsers have added since.

Names and values are the raw bytes read as Latin-1, like headers. Nothing is stored here: a jar is any
collection of one site's cookies, in which a cookie replaces the one with the same key.
"""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError
from crawler.http.addresses import is_address
from crawler.http.dates import seconds_until
from crawler.model.cookie import Cookie
from crawler.model.messages import Response
from crawler.model.urls import ascii_host, host_of, path_of

MAX_COOKIE_BYTES = 4096
MAX_ATTRIBUTE_BYTES = 1024
MAX_PER_SITE = 180
LONGEST_LIFE = 400 * 86_400.0

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_INTEGER = re.compile(r"-?\d+", re.ASCII)
_BLANK = " \t"


@lru_cache(maxsize=8192)
def cookie_site(host: str) -> str:
    """The registrable domain: the widest reach that a cookie from this host can have."""
    if "." not in host or is_address(host):
        return host
    return _public_suffixes().privatesuffix(host) or host


def received_cookies(response: Response, now: float) -> list[Cookie]:
    """The cookies that a response may set, one for each key. An expired one asks for a deletion."""
    lines = response.headers.getlist("set-cookie")[-MAX_PER_SITE:]
    # A microsecond apart, to be sent back in the order in which they came.
    cookies = (_parse(line, response, now, now + place / 1e6) for place, line in enumerate(lines))
    return list({cookie.key: cookie for cookie in cookies if cookie}.values())


def cookie_header(cookies: Iterable[Cookie], url: str, now: float) -> str | None:
    """The value of the Cookie header for a request, if it gets one."""
    host, path, secure = host_of(url), _path(url), _is_secure(url)
    matching = [
        cookie
        for cookie in cookies
        if (host == cookie.domain if cookie.host_only else _domain_matches(host, cookie.domain))
        and _path_matches(path, cookie.path)
        and (secure or not cookie.secure)
        and not cookie.expired(now)
    ]
    matching.sort(key=lambda cookie: (-len(cookie.path), cookie.created))
    return "; ".join(f"{c.name}={c.value}" if c.name else c.value for c in matching) or None


def surplus_cookies(jar: Iterable[Cookie], now: float) -> list[Cookie]:
    """Which of one site's cookies to drop: the expired, and the oldest beyond MAX_PER_SITE."""
    newest_first = sorted(jar, key=lambda cookie: -cookie.created)
    live = [cookie for cookie in newest_first if not cookie.expired(now)]
    return [cookie for cookie in newest_first if cookie.expired(now)] + live[MAX_PER_SITE:]


def read_cookie_file(path: str) -> list[Cookie]:
    """The cookies in a cookies.txt file, as curl, wget and browser extensions save it."""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise CrawleryError(f'cannot read the cookie file "{path}": {error.strerror}') from None
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = data.decode("utf-16", "replace").encode()
    cookies = []
    for number, raw in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        line = raw.decode("latin-1").lstrip(_BLANK)
        if not line or (line.startswith("#") and not line.startswith("#HttpOnly_")):
            continue
        cookie = _saved_cookie(line, number)
        if cookie is None:
            # The line is not shown: it may hold a login.
            raise CrawleryError(
                f"{path} line {number}: not a cookie; save the file in the Netscape cookies.txt format, "
                "where tabs part the domain, subdomains, path, secure, expiry, name and value"
            )
        cookies.append(cookie)
    return cookies


def _saved_cookie(line: str, number: int) -> Cookie | None:
    # A file that was pasted through an editor may have lost its tabs.
    fields = line.split("\t", 6) if "\t" in line else re.split(" +", line, maxsplit=6)
    if len(fields) < 6 or _CONTROL.search(line):
        return None
    domain, subdomains, path, secure, expiry, name, value = [*fields, ""][:7]
    if {subdomains.upper(), secure.upper()} - {"TRUE", "FALSE"}:
        return None
    if not re.fullmatch(r"(-?\d{1,20}(\.\d*)?)?", expiry, re.ASCII):
        return None
    written = domain.removeprefix("#HttpOnly_").lstrip(".").encode("latin-1").decode(errors="replace")
    # curl saves IPv6 addresses without brackets, and wget adds the port.
    bare_ipv6 = ":" in written and is_address(written) and "[" not in written
    host = ascii_host(f"[{written}]" if bare_ipv6 else re.sub(r":\d+$", "", written))
    if not host:
        return None
    expires = float(expiry or 0)
    return Cookie(
        name,
        value,
        host,
        path or "/",
        expires if expires > 0 else None,
        host_only=subdomains.upper() == "FALSE",
        secure=secure.upper() == "TRUE",
        http_only=domain.startswith("#HttpOnly_"),
        created=float(number),
    )


def _parse(line: str, response: Response, now: float, created: float) -> Cookie | None:
    pair, *rest = line.split(";")
    name, value = (part.strip(_BLANK) for part in (pair.split("=", 1) if "=" in pair else ("", pair)))
    if not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES or _CONTROL.search(line):
        return None
    attributes = [
        (label.strip(_BLANK).lower(), text.strip(_BLANK))
        for label, _, text in (attribute.partition("=") for attribute in rest)
        if len(text) <= MAX_ATTRIBUTE_BYTES
    ]
    last = dict(attributes)
    host = host_of(response.url)
    domain = last.get("domain", "").removeprefix(".").lower()
    if domain and not _domain_matches(host, domain):
        return None
    path = last.get("path", "")
    life = _life(attributes, response, now)
    cookie = Cookie(
        name,
        value,
        domain or host,
        path if path.startswith("/") else _path(response.url).rpartition("/")[0] or "/",
        None if life is None else now + min(life, LONGEST_LIFE) if life > 0 else 0.0,
        host_only=not domain,
        secure="secure" in last,
        http_only="httponly" in last,
        created=created,
    )
    return cookie if _keeps_its_promises(cookie, response.url) else None


def _life(attributes: list[tuple[str, str]], response: Response, now: float) -> float | None:
    """Seconds to live, from the last valid Max-Age, or else the last valid Expires."""
    for label, text in reversed(attributes):
        if label == "max-age" and _INTEGER.fullmatch(text):
            return float(text)
    for label, text in reversed(attributes):
        if label == "expires" and (life := seconds_until(text, response, now)) is not None:
            return life
    return None


def _keeps_its_promises(cookie: Cookie, url: str) -> bool:
    prefix = (cookie.name or cookie.value).lower()
    if prefix.startswith(("__secure-", "__host-")) and not (cookie.secure and cookie.name):
        return False
    if prefix.startswith("__host-") and not (cookie.host_only and cookie.path == "/"):
        return False
    return _is_secure(url) or not cookie.secure


def _is_secure(url: str) -> bool:
    """Browsers trust their own machine as they do https."""
    if url.startswith("https:"):
        return True
    host = host_of(url)
    return host in ("localhost", "[::1]") or (host.startswith("127.") and is_address(host))


def _domain_matches(host: str, domain: str) -> bool:
    # Sharing a site rules out public suffixes such as co.uk, and parts of an IP address.
    return host == domain or (host.endswith("." + domain) and cookie_site(host) == cookie_site(domain))


def _path_matches(path: str, cookie_path: str) -> bool:
    return path == cookie_path or path.startswith(cookie_path.removesuffix("/") + "/")


def _path(url: str) -> str:
    return path_of(url).partition("?")[0]


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
