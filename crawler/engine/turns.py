"""Getting a turn on a host: the claim, and the short wait for it."""

import random
import time

from crawler.errors import PageError
from crawler.frontier.entries import CRASHED_DETAIL
from crawler.frontier.leases import Claim, Lease
from crawler.options import Options

# A task waits this long for its turn; after that its request goes back to the queue.
_PATIENCE_SECONDS = 1.5
_WRITTEN_OFF = {
    "down": ("host_down", "the host gave no answer to many requests in a row, so this was not tried again"),
    "crashed": ("crashed", CRASHED_DETAIL),
}


class PutBack(Exception):
    """The task has nothing more to do: its request is back in the queue, or with another task."""


class Skip(Exception):
    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


def take_turn(
    lease: Lease, url: str, worker: str, allowed_seconds: float, delay: float | None = None
) -> Claim:
    """Claim the host of `url`. Raises PutBack, Skip or PageError when there will be no fetch."""
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    while True:
        patient = time.monotonic() < give_up_at
        claim = lease.claim(
            url, worker=worker, allowed_seconds=allowed_seconds, patient=patient, crawl_delay=delay
        )
        if claim.verdict == "go":
            return claim
        if claim.verdict == "dropped":
            raise Skip("host_dropped")
        if claim.verdict in _WRITTEN_OFF:
            raise PageError(*_WRITTEN_OFF[claim.verdict])
        if claim.verdict != "wait":
            raise PutBack
        time.sleep(claim.wait_seconds)


def backoff(options: Options, failures_before: int) -> float:
    """Jitter only lengthens the wait, and by less than the next doubling, so the gaps always grow."""
    return options.backoff(failures_before) * random.uniform(1, 1.25)
