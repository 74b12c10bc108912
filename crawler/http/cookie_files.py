"""The files that --cookies takes: cookies.txt, and the state that Playwright saves."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from crawler.errors import CrawleryError
from crawler.http.addresses import is_address
from crawler.http.cookies import CONTROL_CHARACTER
from crawler.model.cookie import Cookie
from crawler.model.decoding import decode
from crawler.model.rendering import LocalStorage
from crawler.model.urls import ascii_host


@dataclass(frozen=True)
class CookieFile:
    cookies: list[Cookie] = field(default_factory=list)
    local_storage: LocalStorage = field(default_factory=dict, repr=False)


def read_cookie_file(path: str) -> CookieFile:
    """No error quotes the file, which may hold a login."""
    try:
        data = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise CrawleryError(f'cannot read the cookie file "{path}": {error.strerror}') from None
    return parse_cookie_file(decode(data)[0], path)


def parse_cookie_file(text: str, path: str) -> CookieFile:
    """Errors call it by its `path`."""
    return _read_state(text, path) if text.lstrip().startswith("{") else CookieFile(_read_lines(text, path))


def playwright_cookie(saved: Mapping[str, Any]) -> Cookie:
    expires = float(saved.get("expires", -1))
    return Cookie(
        to_latin1(saved["name"]),
        to_latin1(saved["value"]),
        saved["domain"].removeprefix("."),
        str(saved.get("path", "/")),
        None if expires < 0 else expires,
        host_only=not saved["domain"].startswith("."),
        secure=bool(saved.get("secure")),
        http_only=bool(saved.get("httpOnly")),
    )


def playwright_local_storage(state: Mapping[str, Any]) -> LocalStorage:
    return {
        str(one["origin"]): {str(entry["name"]): str(entry["value"]) for entry in one["localStorage"]}
        for one in state.get("origins", ())
    }


def to_latin1(text: str) -> str:
    """A browser reads a header's bytes as UTF-8, where we read them as Latin-1."""
    return text.encode(errors="replace").decode("latin-1")


def _read_state(text: str, path: str) -> CookieFile:
    try:
        state = json.loads(text)
        cookies = [replace(playwright_cookie(one), created=at) for at, one in enumerate(state["cookies"])]
        if any(CONTROL_CHARACTER.search(cookie.name + cookie.value) for cookie in cookies):
            raise ValueError
        return CookieFile(cookies, playwright_local_storage(state))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise CrawleryError(
            f'{path} is not a state that Playwright saved, with "cookies" and "origins"; '
            f"make one with: playwright open --save-storage={path} URL"
        ) from None


def _read_lines(text: str, path: str) -> list[Cookie]:
    """http.cookiejar would refuse a file without the header line, or with spaces in place of its tabs."""
    cookies = []
    for number, raw in enumerate(text.encode().splitlines(), 1):
        line = raw.decode("latin-1").lstrip(" \t")
        if not line or (line.startswith("#") and not line.startswith("#HttpOnly_")):
            continue
        cookie = _parse_file_line(line, number)
        if cookie is None:
            raise CrawleryError(
                f"{path} line {number}: not a cookie; save the file in the Netscape cookies.txt format, "
                "where tabs separate the domain, subdomains, path, secure, expiry, name and value"
            )
        cookies.append(cookie)
    return cookies


def _parse_file_line(line: str, number: int) -> Cookie | None:
    # A file that was pasted through an editor may have lost its tabs.
    fields = line.split("\t", 6) if "\t" in line else re.split(" +", line, maxsplit=6)
    if len(fields) < 6 or CONTROL_CHARACTER.search(line):
        return None
    domain, subdomains, path, secure, expiry, name, value = [*fields, ""][:7]
    if {subdomains.upper(), secure.upper()} - {"TRUE", "FALSE"}:
        return None
    if not re.fullmatch(r"(-?\d{1,20}(\.\d*)?)?", expiry, re.ASCII):
        return None
    written = domain.removeprefix("#HttpOnly_").lstrip(".").encode("latin-1").decode(errors="replace")
    # curl saves IPv6 addresses without brackets, and wget adds the port.
    is_unbracketed_ipv6 = ":" in written and is_address(written) and "[" not in written
    host = ascii_host(f"[{written}]" if is_unbracketed_ipv6 else re.sub(r":\d+$", "", written))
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
