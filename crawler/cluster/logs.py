"""Log lines, as text or JSON. What a site sent stays text in both."""

import errno
import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ABOUT = ("crawl", "url", "attempt")
_NETWORK_ERRNOS = (errno.EBADF, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENOTCONN, errno.ETIMEDOUT)
# By name, since most commands never import these libraries.
_BROKER_ERRORS = (
    "amqp.exceptions.ConnectionError",
    "amqp.exceptions.RecoverableChannelError",
    "kombu.exceptions.OperationalError",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
)
_BROKER_ERROR_MODULES = ("amqp.exceptions", "kombu.exceptions", "redis.exceptions")
_BROKER_LOGGERS = ("amqp.", "celery.", "kombu.", "redis.")
_LOST = "A connection was lost: %s"

log = logging.getLogger(__name__)


def printable(text: str) -> str:
    """The text with every character that could steer a terminal spelled out, but for tabs and newlines."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message, moment = super().format(record).rstrip(), datetime.fromtimestamp(record.created, UTC)
        about = {name: getattr(record, name) for name in _ABOUT if hasattr(record, name)}
        if self._as_json:
            head = {"time": moment.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            return json.dumps(head | about | {"message": message})
        page = "[{crawl}] {url} (attempt {attempt}) ".format(**about) if len(about) == len(_ABOUT) else ""
        # Indented, so that a line from a page cannot pass for one of ours.
        text = printable(page + message).replace("\n", "\n    ")
        return f"{moment.astimezone():%H:%M:%S} {record.levelname.lower()}: {text}"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Looked up each time, since a live display puts its own stream there.
            sys.stderr.write(self.format(record) + "\n")
        except OSError:
            # The command that was reading has been killed; the pages in flight must still commit.
            return


def _is_lost_connection(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        # One with no number is the client's own, such as "Server unexpectedly closed connection".
        is_tls = type(error).__module__ == "ssl"
        return isinstance(error, ConnectionError) or is_tls or error.errno in (None, *_NETWORK_ERRNOS)
    return any(f"{kind.__module__}.{kind.__name__}" in _BROKER_ERRORS for kind in type(error).__mro__)


def _without_needless_traceback(record: logging.LogRecord) -> bool:
    """Whatever Celery was doing as the broker went, it logs with a traceback, and then connects again."""
    error = record.exc_info[1] if record.exc_info else None
    if record.name.startswith(_BROKER_LOGGERS) and _is_lost_connection(error):
        record.msg, record.args, record.exc_info = _LOST, (error,), None
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


def _log_greenlet_error(_hub: object, _context: object, *exc_info: Any) -> None:
    # The greenlet that listens for revokes ends this way whenever the broker goes, and Celery starts another.
    if isinstance(error := exc_info[1], OSError) or type(error).__module__ in _BROKER_ERROR_MODULES:
        log.warning(_LOST, error)
    else:
        log.error("A background job failed", exc_info=exc_info)


def log_to_stderr(level: str | int, as_json: bool, file: str | None = None) -> None:
    handler = logging.FileHandler(file) if file else _Handler()
    handler.setFormatter(_Formatter(as_json))
    handler.addFilter(_without_needless_traceback)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in ("crawler", "tasks"):
        logging.getLogger(name).setLevel(level.upper() if isinstance(level, str) else level)
    # gevent would write a traceback straight to stderr, between lines of JSON.
    if gevent_hub := sys.modules.get("gevent.hub"):
        gevent_hub.Hub.print_exception = _log_greenlet_error
