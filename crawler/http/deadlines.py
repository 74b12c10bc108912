"""A time limit for a whole request.

A socket's own timeout restarts with every byte, so a very slow server could hold a request for ever.
Instead, a timer thread shuts the socket down when time is up, which ends any read, write or
handshake on it. Under gevent the thread is a greenlet, so the same code serves every worker pool.
"""

import math
import os
import socket
import threading
import time
from contextlib import suppress

from crawler.model.hot_path import short_lock

CHECK_INTERVAL_SECONDS = 0.05
# If the timer is later than this, the process is too busy to read its sockets, as when parsers block gevent.
_LONGEST_INTERVAL_SECONDS = 0.5


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._expires = _timer.now() + seconds

    @property
    def passed(self) -> bool:
        return _timer.now() >= self._expires

    def remaining(self) -> float:
        """Return the seconds that remain, or raise TimeoutError if there are none."""
        seconds = self._expires - _timer.now()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def shorten_to(self, seconds: float) -> None:
        self._expires = min(self._expires, _timer.now() + seconds)

    def watch(self, sock: socket.socket) -> None:
        """Shut this socket down when time runs out. It replaces any socket that was given earlier."""
        with _timer.lock:
            _timer.sockets[self] = sock
            if not (was_running := _timer.running):
                _timer.set_running(True)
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
        self.lock = short_lock()
        self.sockets: dict[Deadline, socket.socket] = {}
        self.running = False
        # `now` pauses while the timer is late. This holds the real time at which it will pause unless the
        # timer runs again, and the seconds of all earlier pauses. One tuple can be read without the lock.
        self._clock = math.inf, 0.0

    def now(self) -> float:
        """Monotonic seconds, leaving out those in which this process was too busy to read its sockets."""
        stops_at, lost = self._clock
        return min(time.monotonic(), stops_at) - lost

    def set_running(self, running: bool) -> None:
        real = time.monotonic()
        stops_at, lost = self._clock
        self.running = running
        next_stop = real + _LONGEST_INTERVAL_SECONDS if running else math.inf
        self._clock = next_stop, lost + max(0, real - stops_at)

    def run(self) -> None:
        while True:
            time.sleep(CHECK_INTERVAL_SECONDS)
            with self.lock:
                self.set_running(bool(self.sockets))
                if not self.running:
                    return
                for deadline, sock in self.sockets.items():
                    if deadline.passed:
                        with suppress(OSError):
                            # SSLSocket.shutdown would also discard the TLS state, which may be in use.
                            socket.socket.shutdown(sock, socket.SHUT_RDWR)


_timer = _Timer()
