"""What the Referer header may say, by the W3C's Referrer Policy."""

from enum import IntEnum
from typing import NamedTuple

from urllib3 import HTTPHeaderDict

from crawler.model.urls import origin_of, wire_url

# Browsers send only the origin of a longer URL.
_MAX_LENGTH = 4096


class Reveals(IntEnum):
    """How much of the referring page's URL is sent. The numbers are stored."""

    NOTHING = 0
    ORIGIN = 1
    URL = 2


class ReferrerPolicy(NamedTuple):
    """What each kind of target is told. A downgrade leads from https to http."""

    same_origin: int
    cross_origin: int
    downgrade: int

    def referer(self, source: str | None, target: str) -> str | None:
        """The header for a request from the page `source`. It never has a password or a fragment."""
        if not source or (reveals := self._reveals(source, target)) == Reveals.NOTHING:
            return None
        is_whole = reveals == Reveals.URL and len(source) <= _MAX_LENGTH
        return wire_url(source) if is_whole else origin_of(source) + "/"

    def after_redirect(self, source: str, target: str, headers: HTTPHeaderDict) -> "ReferrerPolicy":
        """A redirect may set another policy, but the next hop is never told more than `target` was."""
        limit = self._reveals(source, target)
        return ReferrerPolicy(*(min(reveals, limit) for reveals in header_policy(headers) or self))

    def _reveals(self, source: str, target: str) -> int:
        if origin_of(source) == origin_of(target):
            return self.same_origin
        is_downgrade = source.startswith("https:") and not target.startswith("https:")
        return self.downgrade if is_downgrade else self.cross_origin


POLICIES = {
    "no-referrer": ReferrerPolicy(Reveals.NOTHING, Reveals.NOTHING, Reveals.NOTHING),
    "same-origin": ReferrerPolicy(Reveals.URL, Reveals.NOTHING, Reveals.NOTHING),
    "origin": ReferrerPolicy(Reveals.ORIGIN, Reveals.ORIGIN, Reveals.ORIGIN),
    "strict-origin": ReferrerPolicy(Reveals.ORIGIN, Reveals.ORIGIN, Reveals.NOTHING),
    "origin-when-cross-origin": ReferrerPolicy(Reveals.URL, Reveals.ORIGIN, Reveals.ORIGIN),
    "strict-origin-when-cross-origin": ReferrerPolicy(Reveals.URL, Reveals.ORIGIN, Reveals.NOTHING),
    "no-referrer-when-downgrade": ReferrerPolicy(Reveals.URL, Reveals.URL, Reveals.NOTHING),
    "unsafe-url": ReferrerPolicy(Reveals.URL, Reveals.URL, Reveals.URL),
}
DEFAULT_POLICY = POLICIES["strict-origin-when-cross-origin"]
NO_REFERRER = POLICIES["no-referrer"]


def header_policy(headers: HTTPHeaderDict) -> ReferrerPolicy | None:
    """The last known policy in a response's Referrer-Policy headers."""
    names = [name.strip().lower() for name in headers.get("Referrer-Policy", "").split(",")]
    return next((POLICIES[name] for name in reversed(names) if name in POLICIES), None)
