"""A time limit for a whole request.

A socket's own timeout restarts with every byte, so a very slow server could hold a request for ever.
Instead, a watchdog thread shuts the socket down when time is up, which ends any read, write or
handshake on it. Under gevent the thread is a greenlet, so the same code serves every worker pool.
"""

import os
import socket
import threading
import time
from contextlib import suppress
from typing import Self

CHECK_INTERVAL_SECONDS = 0.05


class Deadline:
    """A context manager. Inside it, the socket last given to `watch` is shut down when time runs out."""

    def __init__(self, seconds: float) -> None:
        self._expires = time.monotonic() + seconds
        self._socket: socket.socket | None = None

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._expires

    def remaining(self) -> float:
        """Return the seconds that remain, or raise TimeoutError if there are none."""
        seconds = self._expires - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def shorten_to(self, seconds: float) -> None:
        self._expires = min(self._expires, time.monotonic() + seconds)

    def watch(self, sock: socket.socket | None) -> None:
        with _watchdog.lock:
            self._socket = sock

    def shut_down_socket(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                # SSLSocket.shutdown would also discard the TLS state, which a reader may be using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        _watchdog.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watchdog.remove(self)


class _Watchdog:
    """Checks the deadlines of this process, in a thread that runs only while there are any."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.lock = threading.Lock()
        self._deadlines: set[Deadline] = set()
        self._running = False

    def add(self, deadline: Deadline) -> None:
        with self.lock:
            self._deadlines.add(deadline)
            was_running, self._running = self._running, True
        if not was_running:
            threading.Thread(target=self._run, name="crawlery-deadlines", daemon=True).start()

    def remove(self, deadline: Deadline) -> None:
        with self.lock:
            self._deadlines.discard(deadline)

    def _run(self) -> None:
        while True:
            time.sleep(CHECK_INTERVAL_SECONDS)
            with self.lock:
                if not self._deadlines:
                    self._running = False
                    return
                for deadline in self._deadlines:
                    if deadline.passed:
                        deadline.shut_down_socket()


_watchdog = _Watchdog()
