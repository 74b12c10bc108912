"""Telling a link that was mistyped from one that is meant for another program, such as mailto: or an app."""

import re

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(.*)", re.IGNORECASE | re.DOTALL)
# Browsers ignore spaces and control characters before a URL, and tabs and line breaks anywhere in it.
_IGNORED = re.compile(r"^[\0- ]+|[\t\n\r]")
# Lazy loaders use this invalid URL on purpose, for an image that must not load yet.
_PLACEHOLDER = "//:0"
_PORT = re.compile(r"\d{1,5}(?:[/?#]|$)")
# The letters of "https", with some doubled, swapped or lost. Security tools write "hxxp".
_SHUFFLED_HTTP = re.compile(r"(?=.*h)(?=.*t)(?=.*p)[htps]+|t+ps*|hxxps?")


def is_malformed(href: str) -> bool:
    """Whether a link that gives no http(s) URL was meant to give one."""
    href = _IGNORED.sub("", href).rstrip()
    if not (parts := _SCHEME.match(href)):
        return href != _PLACEHOLDER
    scheme, rest = parts[1].lower(), parts[2]
    # Without "http://" in front, a browser takes the host in "example.com:8080/page" for a scheme.
    is_host = ("." in scheme or scheme == "localhost") and _PORT.match(rest)
    is_windows_path = len(scheme) == 1 and rest.startswith(("\\", "/"))
    is_mistyped = _SHUFFLED_HTTP.fullmatch(scheme) or any(
        _differs_by_one_letter(scheme, right) for right in ("http", "https")
    )
    return bool(is_host or is_windows_path or is_mistyped)


def _differs_by_one_letter(written: str, right: str) -> bool:
    """Whether one letter was added, left out or replaced."""
    return abs(len(written) - len(right)) <= 1 and any(
        written[:place] + written[place + extra :] == right[:place] + right[place + missing :]
        for place in range(len(right) + 1)
        for extra, missing in ((1, 0), (0, 1), (1, 1))
    )
