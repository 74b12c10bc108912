"""The loops that renew leases and send due tasks. Every worker runs them, so there is no coordinator."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence

from crawler.frontier.redis import workers
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.dedicated import is_own_queue
from crawler.frontier.redis.layout import Key
from crawler.model.queued_request import Send

log = logging.getLogger(__name__)

# A longer pause is slept in parts, so that a loop ends soon after it is told to.
_LONGEST_SLEEP_SECONDS = 1

BEAT_SECONDS = 0.5
# This is less than LEAD_TIME in scheduler.lua, so a request still reaches a worker before its host is due.
_POLL_SECONDS = 0.1
# With many hosts, one is always about to be due, and a call for each would cost as much as its page does.
_SHORTEST_POLL_SECONDS = 0.04
_BUSY_POLL_SECONDS = 0.3


class Heartbeat:
    """Call `beat` in an OS thread, where a long parse cannot delay it, and `dispatch` in a greenlet.

    `capacity` is how many pages this worker runs at once, by broker queue. `held` gives the tasks that it has
    received and not finished.
    """

    def __init__(
        self, worker: str, capacity: Mapping[str, int], held: Callable[[], Sequence[workers.HeldLease]]
    ) -> None:
        self.worker = worker
        self.capacity = capacity
        # The address of the broker, while this worker has no connection to it.
        self.lost_broker: str | None = None
        # The same, while the broker accepts no messages.
        self.blocked_broker: str | None = None
        # How many tasks it would have if those of the cluster were divided by capacity.
        self.share = 0
        self._held = held
        self._own_queues = [queue for queue in capacity if is_own_queue(queue)]
        self._asked_at = -math.inf
        self._last_reply = workers.HeartbeatReply(0, [], False)
        self._checked_reply = self._last_reply
        # For each broker queue, the latest time on Redis's clock after which it was found empty.
        self._empty_at: dict[str, int] = {}

    def beat(self, redis: RedisConnection) -> float:
        """Renew this worker's leases and requeue expired ones. Returns the seconds until the next beat."""
        self._last_reply = workers.beat(redis, self.worker, self.capacity, self._held(), dict(self._empty_at))
        if broker := self.lost_broker:
            workers.report_broker(redis, Key.LOST_BROKER, broker)
        if broker := self.blocked_broker:
            workers.report_broker(redis, Key.BLOCKED_BROKER, broker)
        return 0 if self._last_reply.has_more else BEAT_SECONDS

    def dispatch(self, redis: RedisConnection, send: Send, is_empty: Callable[[str], bool]) -> float:
        """Send the tasks that have come due. Returns the seconds until the next call."""
        now = time.monotonic()
        # Every commit releases too, so a worker that keeps committing need not ask as often.
        if now - redis.committed_at < _SHORTEST_POLL_SECONDS and now - self._asked_at < _BUSY_POLL_SECONDS:
            return _POLL_SECONDS
        self._asked_at = now
        tasks, due_in, load = workers.release(redis, queues=self._own_queues)
        self.share = math.ceil(sum(load.get(queue, 0) * size for queue, size in self.capacity.items()))
        send(tasks)
        if (reply := self._last_reply) is not self._checked_reply:
            self._checked_reply = reply
            # A task sent before that heartbeat, and not in the broker after it, was either received or lost.
            self._empty_at |= {queue: reply.now for queue in reply.unreceived if is_empty(queue)}
        if due_in is None:
            return _POLL_SECONDS
        return min(max(due_in, _SHORTEST_POLL_SECONDS), _POLL_SECONDS) if due_in else 0


def repeat(step: Callable[[], float], should_continue: Callable[[], bool]) -> None:
    """Call `step` again and again, sleeping for as long as it says. An error never ends the loop."""
    last_error = None
    while should_continue():
        try:
            pause, last_error = step(), None
        except Exception as error:
            if str(error) != last_error and should_continue():
                log.warning("The heartbeat will try again after %s: %s", type(error).__name__, error)
            pause, last_error = BEAT_SECONDS, str(error)
        while pause > _LONGEST_SLEEP_SECONDS and should_continue():
            time.sleep(_LONGEST_SLEEP_SECONDS)
            pause -= _LONGEST_SLEEP_SECONDS
        time.sleep(min(pause, _LONGEST_SLEEP_SECONDS))
