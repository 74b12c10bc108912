"""An exception in Crawlery's own code fails the one page that met it, at once and by name."""

import errno
import logging
import time
import traceback
from pathlib import Path

from crawler.engine.interpret import outcome_of
from crawler.engine.page_context import current_page
from crawler.engine.pipeline import TaskResult
from crawler.errors import CrawleryError, PageError
from crawler.frontier.protocol import Claim
from crawler.frontier.redis.connection import RedisUnreachable
from crawler.frontier.redis.leases import Lease
from crawler.model.download import Download
from crawler.reasons import Reason

log = logging.getLogger(__name__)

_PACKAGE = Path(__file__).parents[2]
# A bug tends to affect many pages, so a process logs the traceback of each place only once.
_logged_places: set[str] = set()


def is_our_bug(error: Exception) -> bool:
    """False if Redis or this machine is at fault, since the page may then succeed later."""
    return not (is_out_of_files(error) or isinstance(error, RedisUnreachable | MemoryError))


def is_out_of_files(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


def fail_as_our_bug(lease: Lease, error: Exception) -> TaskResult:
    """Commit the failure without the features, any of which may be the cause.

    The message of a foreign error is left out, because it may quote a header or a cookie.
    """
    place = f"{type(error).__name__} at {_last_line_of_ours(error)}"
    if place not in _logged_places:
        _logged_places.add(place)
        frames = "".join(traceback.format_tb(error.__traceback__))
        log.error("a bug in Crawlery raised %s\n%s", place, frames.rstrip(), extra=current_page.get())
    if not (queued := lease.peek()):
        return TaskResult()
    advice = str(error) if isinstance(error, CrawleryError) else "please report it"
    failure = PageError(Reason.INTERNAL_ERROR, f"a bug in Crawlery raised {place}; {advice}")
    claim = Claim(lease.task, queued, time.time())
    outcome = outcome_of(
        claim, Download(error=failure), "failed", failure.reason, failure.detail, error=failure
    )
    reply = lease.commit(outcome.to_commit([]), spends_page_budget=outcome.spends_page_budget)
    return TaskResult(outcome, reply.held, reply.released)


def _last_line_of_ours(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = [frame for frame in frames if Path(frame.filename).is_relative_to(_PACKAGE)][-1]
    return f"{Path(frame.filename).relative_to(_PACKAGE.parent)} line {frame.lineno}"
