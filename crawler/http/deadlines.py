"""A limit on the time of a whole request.

A socket's own timeout starts afresh with each byte, so a server that drips could hold it for ever.
Instead a watchdog shuts the socket when time is up, which ends any read, write or handshake on it.
"""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Self

from crawler.http.ticker import Ticker

PRECISION = 0.05


class Deadline:
    """A context manager. Inside it, the socket last given to `watch` is shut when time runs out."""

    def __init__(self, seconds: float) -> None:
        self._at = time.monotonic() + seconds
        self._socket: socket.socket | None = None

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._at

    def left(self) -> float:
        """Seconds that remain, always more than none. Raises TimeoutError otherwise."""
        seconds = self._at - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def shorten(self, seconds: float) -> None:
        self._at = min(self._at, time.monotonic() + seconds)

    def watch(self, sock: socket.socket | None) -> None:
        with _watchdog.lock:
            self._socket = sock

    def shut_socket(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                # The plain socket's method: an SSLSocket's would also unwrap it under its reader.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        with _watchdog.lock:
            _watchdog.deadlines.add(self)
        _watchdog.ticker.wake()
        return self

    def __exit__(self, *_: object) -> None:
        with _watchdog.lock:
            _watchdog.deadlines.discard(self)


class _Watchdog:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.lock = threading.Lock()
        self.deadlines: set[Deadline] = set()
        self.ticker = Ticker(PRECISION, self._patrol)

    def _patrol(self) -> bool:
        with self.lock:
            for deadline in self.deadlines:
                if deadline.passed:
                    deadline.shut_socket()
            return bool(self.deadlines)


_watchdog = _Watchdog()
