"""The service logs its warnings. A front end that has many callers gives each one those of its own call."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger(__name__)

_MAX_REMARKS = 10
_collected: ContextVar[list[str] | None] = ContextVar("remarks", default=None)


@contextmanager
def collected_remarks() -> Iterator[list[str]]:
    """Gives the list that the warnings of this context go to, once `divert` is a filter of the log."""
    remarks: list[str] = []
    token = _collected.set(remarks)
    try:
        yield remarks
    finally:
        _collected.reset(token)


def divert(record: logging.LogRecord) -> bool:
    """A filter for the log's handler."""
    remarks = _collected.get()
    if remarks is None or record.levelno > logging.WARNING or not record.name.startswith("crawler.service"):
        return True
    if (
        record.levelno == logging.WARNING
        and len(remarks) < _MAX_REMARKS
        and record.getMessage() not in remarks
    ):
        remarks.append(record.getMessage())
    return False


def repeat(remarks: Iterable[str]) -> None:
    for remark in remarks:
        log.warning("%s", remark)
