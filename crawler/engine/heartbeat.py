"""What every worker does beside its pages, so that a cluster needs no coordinator."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from crawler.frontier import workers
from crawler.frontier.connection import RedisConnection
from crawler.frontier.entries import Send

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
# Less than the scheduler's lead, so that a request released by this poll still makes its turn.
_POLL_SECONDS = 0.1
# With many hosts one is always about to be due, and a call for each would cost as much as its page.
_GATHER_SECONDS = 0.04


class Heartbeat:
    """`beat` belongs in a real thread, where a long parse cannot delay it; `pump` beside the tasks."""

    def __init__(
        self, worker: str, capacity: Mapping[str, int], held: Callable[[], Sequence[tuple[str, int]]]
    ) -> None:
        self.worker = worker
        self.capacity = capacity
        self.dispatched_at = time.monotonic()
        # The address of the broker, while this worker has no connection to it.
        self.lost_broker: str | None = None
        self._held = held
        self._last = workers.Beat(0, [], False)
        self._checked = self._last
        self._empty_at: dict[str, int] = {}

    def beat(self, redis: RedisConnection) -> float:
        """Renew this worker's leases and requeue expired ones. Returns the seconds until the next beat."""
        self._last = workers.beat(redis, self.worker, self.capacity, self._held(), dict(self._empty_at))
        if broker := self.lost_broker:
            workers.report_lost_broker(redis, broker)
        return 0 if self._last.more else BEAT_SECONDS

    def dispatch(self, redis: RedisConnection, send: Send, is_empty: Callable[[str], bool]) -> float:
        """Send what has come due. Returns the seconds until the next call."""
        self.dispatched_at = time.monotonic()
        messages, due_in = workers.release(redis)
        send(messages)
        if (beat := self._last) is not self._checked:
            self._checked = beat
            # What was released before that beat, and is not in the broker after it, was received or lost.
            self._empty_at |= {lane: beat.now for lane in beat.unreceived if is_empty(lane)}
        if due_in is None:
            return _POLL_SECONDS
        return min(max(due_in, _GATHER_SECONDS), _POLL_SECONDS) if due_in else 0


def repeat(step: Callable[[], float], goes_on: Callable[[], bool]) -> None:
    """Call `step` again and again, sleeping for as long as it says. No error may end a heartbeat."""
    last_error = None
    while goes_on():
        try:
            pause, last_error = step(), None
        except Exception as error:
            if str(error) != last_error and goes_on():
                log.warning("The heartbeat will try again after %s: %s", type(error).__name__, error)
            pause, last_error = BEAT_SECONDS, str(error)
        time.sleep(pause)
