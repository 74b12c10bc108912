"""Keeping urllib3 from logging a URL that holds a token, as it does when an answer has a bad header."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_secret = ContextVar("is_secret", default=False)

for _module in ("connection", "connectionpool", "response", "poolmanager", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(lambda _: not _is_secret.get())


@contextmanager
def without_url_logs() -> Iterator[None]:
    token = _is_secret.set(True)
    try:
        yield
    finally:
        _is_secret.reset(token)
