"""Keeping a host's requests in order under a rate, although each has a thread of its own.

They begin in the order of the frontier, and are sent in the order in which they come out of the middlewares.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from crawler.frontier.redis.leases import Lease

# A request gets this long for the middlewares before its turn.
_LEAD_SECONDS = 0.02
# The task of an earlier request may have gone, so no request waits longer than this for it.
_LONGEST_WAIT_SECONDS = 2


def wait_until_nearly_due(lease: Lease, rate: float) -> None:
    """Several of a host's tasks may arrive at once, and their threads would then begin in any order."""
    time.sleep(max(0, lease.seconds_to_turn() - min(_LEAD_SECONDS, 0.5 / rate)))


class HostOrder:
    def __init__(self) -> None:
        # By host: an event that is set once its latest request has asked for its turn.
        self._latest: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()

    def take_place(self, host: str) -> "Place":
        """Call this on the event loop, so that the places are given out in Scrapy's order."""
        place = Place(self._latest.get(host))
        self._latest[host] = place.is_done
        return place


class Place:
    def __init__(self, previous: threading.Event | None) -> None:
        self._previous, self.is_done = previous, threading.Event()

    @contextmanager
    def after_previous(self) -> Iterator[None]:
        """Wait for the request before this one. The next one then waits until the block has ended."""
        try:
            if self._previous:
                self._previous.wait(_LONGEST_WAIT_SECONDS)
            yield
        finally:
            self.is_done.set()
