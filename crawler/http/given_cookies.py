"""The cookies given with `--header Cookie:`, which each seed's origin gets until its site replaces them.

They are not copied into the jar, because a cookie there reaches every port and scheme of its host. When a
site sets or deletes a cookie of the same name, the jar gets a marker, which outlasts that cookie.
"""

from collections.abc import Sequence
from dataclasses import replace

from crawler.http.cookies import matching_cookies, to_header
from crawler.model.cookie import Cookie
from crawler.options import Options


def replacement_markers(received: Sequence[Cookie], options: Options) -> list[Cookie]:
    """A marker holds the value that was replaced, so a crawl that resumes with another value sends it."""
    if not (received and options.header):
        return []
    given = {name.lower(): value for name, value in options.headers.items()}.get("cookie", "")
    return [
        replace(cookie, value=value, expires=None, is_marker=True)
        for name, value in _pairs(given)
        for cookie in received
        if cookie.name == name and not cookie.is_marker
    ]


def with_jar(given: str, jar: Sequence[Cookie], url: str, now: float) -> str:
    """The Cookie header for a URL: the given cookies that still stand, and the jar's of other names."""
    matching = matching_cookies(jar, url, now)
    replaced = {(cookie.name, cookie.value) for cookie in matching if cookie.is_marker}
    standing = dict.fromkeys(pair for pair in _pairs(given) if pair not in replaced)
    return overridden(
        to_header((cookie.name, cookie.value) for cookie in matching if not cookie.is_marker),
        to_header(standing),
    )


def overridden(header: str, winning: str) -> str:
    """Join two Cookie headers. Where both have a name, only `winning` counts."""
    if not (header and winning):
        return header or winning
    names = {name for name, _ in _pairs(winning)}
    return to_header([*_pairs(winning), *(pair for pair in _pairs(header) if pair[0] not in names)])


def _pairs(header: str) -> list[tuple[str, str]]:
    parts = (part.split("=", 1) if "=" in part else ("", part) for part in header.split(";") if part.strip())
    return [(name.strip(" \t"), value.strip(" \t")) for name, value in parts]
