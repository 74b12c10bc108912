"""Telling the requests that a page repeats without end from those that it needs."""

import re
import time
from collections import Counter

from crawler.model.download import HttpRequest

# A request that a page has repeated this often is polling.
POLLING_REPEATS = 3

_RANDOM_FRACTION = re.compile(r"(?<=[?=])0\.\d{10,}")
_UNIX_TIME = re.compile(r"(?<=[?=])(\d{10})(?:\d{3})?(?=&|$)")
_RECENT_SECONDS = 300


class Polling:
    def __init__(self) -> None:
        self._repeats: Counter[int] = Counter()
        self._made_in_step: set[int] = set()

    def begin_step(self) -> None:
        """A request that comes once after each click is no polling, even if it is always the same."""
        self._made_in_step.clear()

    def note(self, identity: int) -> bool:
        """Count a request, and return whether it is polling."""
        self._repeats[identity] += identity in self._made_in_step
        self._made_in_step.add(identity)
        return self._repeats[identity] >= POLLING_REPEATS

    def mark(self, identity: int) -> None:
        """Take this request for polling from now on."""
        self._repeats[identity] = POLLING_REPEATS


def identity_of(request: HttpRequest) -> int:
    """Equal for requests that differ only in the current time or a random number, which get past caches."""
    url = _UNIX_TIME.sub(_unless_recent, _RANDOM_FRACTION.sub("", request.url))
    return hash((url, request.body))


def _unless_recent(match: re.Match[str]) -> str:
    return "" if abs(int(match[1]) - time.time()) < _RECENT_SECONDS else match[0]
