"""Log lines, as text or JSON. Text from a site cannot forge a line or control the terminal."""

import errno
import json
import logging
import sys
from datetime import UTC, datetime

from crawler.engine.page_context import current_page
from crawler.frontier.redis.refusals import is_forbidden, is_temporary
from crawler.spiders import imports
from crawler.wording import printable

_PAGE_FIELDS = ("crawl", "url", "attempt")
_NETWORK_ERRNOS = (errno.EBADF, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENOTCONN, errno.ETIMEDOUT)
# These are names and not classes, since most commands never import these libraries.
_CONNECTION_ERRORS = (
    "amqp.exceptions.ConnectionError",
    "amqp.exceptions.RecoverableChannelError",
    "kombu.exceptions.OperationalError",
    "redis.exceptions.ConnectionError",
    "redis.exceptions.TimeoutError",
)
_BROKER_LOGGERS = ("amqp.", "celery.", "kombu.", "redis.")
_REPEAT_SECONDS = 60
LOST_CONNECTION = "A connection was lost: %s"


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message, moment = super().format(record).rstrip(), datetime.fromtimestamp(record.created, UTC)
        page_fields = {name: getattr(record, name) for name in _PAGE_FIELDS if hasattr(record, name)}
        if self._as_json:
            head = {"time": moment.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
            return json.dumps(head | page_fields | {"message": message})
        page = (
            "[{crawl}] {url} (attempt {attempt}) ".format(**page_fields)
            if len(page_fields) == len(_PAGE_FIELDS)
            else ""
        )
        # Further lines are indented, so that a line from a page cannot pass for one of ours.
        text = printable(page + message).replace("\n", "\n    ")
        return f"{moment.astimezone():%H:%M:%S} {record.levelname.lower()}: {text}"


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            # sys.stderr is looked up each time, since the progress display replaces it.
            sys.stderr.write(self.format(record) + "\n")
        except OSError:
            # The command that was reading has been killed; the pages in flight must still commit.
            return


def is_lost_connection(error: BaseException | None) -> bool:
    if isinstance(error, OSError):
        # Clients raise some without an errno, such as "Server unexpectedly closed connection".
        is_tls = type(error).__module__ == "ssl"
        return isinstance(error, ConnectionError) or is_tls or error.errno in (None, *_NETWORK_ERRNOS)
    # Celery drops a connection on which Redis refuses to write, and makes another.
    if type(error).__module__ == "redis.exceptions" and (
        is_temporary(str(error)) or is_forbidden(str(error))
    ):
        return True
    return any(f"{kind.__module__}.{kind.__name__}" in _CONNECTION_ERRORS for kind in type(error).__mro__)


def _shorten_lost_connection(record: logging.LogRecord) -> bool:
    """Celery logs a traceback when it loses the broker, but then reconnects, so one warning is enough."""
    error = record.exc_info[1] if record.exc_info else None
    if record.name.startswith(_BROKER_LOGGERS) and is_lost_connection(error):
        record.msg, record.args, record.exc_info = LOST_CONNECTION, (error,), None
        record.levelno, record.levelname = logging.WARNING, "WARNING"
    return True


class _WithoutRepeats(logging.Filter):
    """Drops repeats of a lost connection, and the traceback that Celery logs when it reconnects too often."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[str, float] = "", 0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.msg == LOST_CONNECTION:
            message, (last_message, last_time) = record.getMessage(), self._last
            if message == last_message and record.created - last_time < _REPEAT_SECONDS:
                return False
            self._last = message, record.created
        return not (record.exc_info and type(record.exc_info[1]).__name__ == "RestartFreqExceeded")


def _keep_spiders_lines(record: logging.LogRecord) -> bool:
    """Name the page in a spider's lines. Drop the details that libraries log unless they were turned on."""
    if record.pathname in imports.loaded_files:
        vars(record).update(current_page.get() or {})
        return True
    logger = logging.getLogger(record.name)
    while logger.parent and not logger.level:
        logger = logger.parent
    return record.levelno >= logging.WARNING or logger is not logging.root


def log_to_stderr(level: str | int, as_json: bool, file: str | None = None) -> None:
    handler = logging.FileHandler(file) if file else _StderrHandler()
    handler.setFormatter(_Formatter(as_json))
    handler.addFilter(_shorten_lost_connection)
    handler.addFilter(_WithoutRepeats())
    handler.addFilter(_keep_spiders_lines)
    number = logging.getLevelNamesMapping()[level.upper()] if isinstance(level, str) else level
    # A spider may log through the root logger or under any name, so the level is set on the root.
    logging.basicConfig(handlers=[handler], level=min(number, logging.WARNING), force=True)
    for name in ("crawler", "tasks"):
        logger = logging.getLogger(name)
        logger.setLevel(number)
        # This takes the place of the command line's plainer handler.
        logger.handlers, logger.propagate = [], True
