"""The service logs its warnings. A front end that has many callers gives each one those of its own call."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_MAX_WARNINGS = 10
_collected: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gives the list that this context's warnings go to, once `collect_if_in_call` filters the log."""
    warnings: list[str] = []
    token = _collected.set(warnings)
    try:
        yield warnings
    finally:
        _collected.reset(token)


def collect_if_in_call(record: logging.LogRecord) -> bool:
    """A filter for the log's handler."""
    warnings = _collected.get()
    if warnings is None or record.levelno > logging.WARNING or not record.name.startswith("crawler.service"):
        return True
    if (
        record.levelno == logging.WARNING
        and len(warnings) < _MAX_WARNINGS
        and record.getMessage() not in warnings
    ):
        warnings.append(record.getMessage())
    return False


def log_again(warnings: Iterable[str]) -> None:
    for warning in warnings:
        log.warning("%s", warning)
