"""The time that a tab has left. What it spends waiting for the crawl's own rate is given back."""

import threading
import time


class Deadline:
    """Several threads may use it at once."""

    def __init__(self, seconds: float, extra_for_turns: float) -> None:
        self._lock = threading.Lock()
        self._seconds, self._extra_for_turns = seconds, extra_for_turns
        self._ends_at = self._extended_at = 0.0
        # The tab has closed, so none of its requests may still be sent.
        self.is_cancelled = False

    def begin(self) -> None:
        self._ends_at = time.monotonic() + self._seconds

    def seconds_left(self) -> float:
        return self._ends_at - time.monotonic()

    def seconds_for_turn(self) -> float:
        """How long a request may wait until its host is due."""
        return self.seconds_left() + self._extra_for_turns

    def restart(self, seconds: float) -> None:
        """Allow exactly this long from now."""
        with self._lock:
            self._ends_at, self._extra_for_turns = time.monotonic() + seconds, 0.0

    def extend_for_turn(self, waiting_since: float) -> None:
        """Give back the time that a request has waited. Time in which several waited is given back once."""
        with self._lock:
            now = time.monotonic()
            seconds = min(now - max(waiting_since, self._extended_at), self._extra_for_turns)
            self._ends_at += seconds
            self._extra_for_turns -= seconds
            self._extended_at = now
