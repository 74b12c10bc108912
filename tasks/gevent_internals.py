"""Everything that relies on undocumented parts of gevent, or bypasses its patches."""

import logging
from collections.abc import Callable
from typing import Any

from gevent import Timeout, config, idle, monkey
from gevent.hub import Hub

from crawler.runtime.logs import LOST_CONNECTION, is_lost_connection

log = logging.getLogger(__name__)


def is_gevent() -> bool:
    return bool(monkey.is_module_patched("socket"))


def wait_until_idle(seconds: float) -> None:
    """Return once no other greenlet can run, or after this long."""
    with Timeout(seconds, False):  # type: ignore[arg-type]
        idle()


def stop_recording_spawns() -> None:
    """gevent would copy the stack each time that it starts a task, for a debugging aid that we do not use."""
    config.track_greenlet_tree = False


def start_os_thread(function: Callable[..., object], *arguments: object) -> None:
    """Start an operating system thread. Under gevent, `threading.Thread` would start only a greenlet."""
    monkey.get_original("_thread", "start_new_thread")(function, arguments)


def log_greenlet_errors() -> None:
    """Send uncaught errors to the log. gevent would print them straight to stderr, between lines of JSON."""
    Hub.print_exception = _log_error  # type: ignore[method-assign, assignment]


def _log_error(_hub: Hub, _context: object, *exc_info: Any) -> None:
    # The greenlet that listens for revokes fails whenever the broker is lost, and Celery starts another.
    if is_lost_connection(exc_info[1]):
        log.warning(LOST_CONNECTION, exc_info[1])
    else:
        log.error("A background job failed", exc_info=exc_info)
