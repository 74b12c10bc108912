"""A time limit for a whole request.

A socket's own timeout restarts with every byte, so a very slow server could hold a request for ever.
Instead, a timer thread shuts the socket down when time is up, which ends any read, write or
handshake on it. Under gevent the thread is a greenlet, so the same code serves every worker pool.
"""

import os
import socket
import threading
import time
from contextlib import suppress

CHECK_INTERVAL_SECONDS = 0.05


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._expires = time.monotonic() + seconds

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

    def watch(self, sock: socket.socket) -> None:
        """Shut this socket down when time runs out. It replaces any socket that was given earlier."""
        with _timer.lock:
            _timer.sockets[self] = sock
            was_running, _timer.running = _timer.running, True
        if not was_running:
            threading.Thread(target=_timer.run, name="crawlery-deadlines", daemon=True).start()

    def stop_watching(self) -> None:
        with _timer.lock:
            _timer.sockets.pop(self, None)


class _Timer:
    """Checks the deadlines of this process, in a thread that runs only while a socket is being watched."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.lock = threading.Lock()
        self.sockets: dict[Deadline, socket.socket] = {}
        self.running = False

    def run(self) -> None:
        while True:
            time.sleep(CHECK_INTERVAL_SECONDS)
            with self.lock:
                if not self.sockets:
                    self.running = False
                    return
                for deadline, sock in self.sockets.items():
                    if deadline.passed:
                        with suppress(OSError):
                            # SSLSocket.shutdown would also discard the TLS state, which may be in use.
                            socket.socket.shutdown(sock, socket.SHUT_RDWR)


_timer = _Timer()
