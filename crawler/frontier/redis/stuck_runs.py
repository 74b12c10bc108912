"""Noting that a run is stuck: it makes no progress, and nothing that it may wait for explains that.

One status cannot show this, because a wait may have ended only a moment ago. So workers look again and again.
"""

from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.feedback import milliseconds
from crawler.frontier.redis.status import Status

WATCH_INTERVAL_SECONDS = 5
# This is longer than a lost task or a frozen worker can hold a request up.
STUCK_AFTER_SECONDS = 45


def quiet_run_ids(redis: RedisConnection) -> list[str]:
    """The runs that are worth a look, or none if another worker has just looked."""
    interval = milliseconds(WATCH_INTERVAL_SECONDS)
    return list(redis.script("quiet_runs", interval=interval, quiet_time=interval)["runs"])


def note(redis: RedisConnection, status: Status, *, is_unexplained: bool) -> bool:
    """Returns whether this is the first look at which the run counts as stuck."""
    reply = redis.script("note_stuck", run=status.fields.id, is_stuck=is_unexplained, lifetime=_lifetime())
    deadline = reply["since"] + milliseconds(STUCK_AFTER_SECONDS)
    return bool(is_unexplained and reply["reported_at"] < deadline <= reply["now"])


def stuck_seconds(status: Status) -> float:
    """For how long the run has been stuck, or 0 if it is not."""
    run = status.fields
    is_current = run.stuck_since > run.progressed_at and status.now - run.stuck_at <= _lifetime()
    seconds = (run.stuck_at - run.stuck_since) / 1000
    return seconds if status.state == "running" and is_current and seconds >= STUCK_AFTER_SECONDS else 0


def _lifetime() -> int:
    """How long a look counts. After a longer gap, as when no worker ran, nothing is known about the run."""
    return milliseconds(4 * WATCH_INTERVAL_SECONDS)
