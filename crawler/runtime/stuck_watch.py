"""Finding the crawls that make no progress for no known cause. Every worker takes turns at this."""

import logging

from crawler.engine.run_hooks import waits_of
from crawler.frontier.redis import stuck_runs
from crawler.frontier.redis.connection import RedisConnection
from crawler.frontier.redis.status import read_status
from crawler.frontier.redis.waits import has_cause_to_wait

log = logging.getLogger(__name__)


def look_for_stuck_runs(redis: RedisConnection) -> float:
    """Returns the seconds until the next look."""
    for run_id in stuck_runs.quiet_run_ids(redis):
        if not (status := read_status(redis, run_id)):
            continue
        is_explained = has_cause_to_wait(status) or bool(waits_of(redis, status))
        if stuck_runs.note(redis, status, is_unexplained=not is_explained):
            log.warning(
                "This crawl is stuck: no request ends, for no known cause", extra={"crawl": status.name}
            )
    return stuck_runs.WATCH_INTERVAL_SECONDS
