"""One command's use of the Redis in its state folder, which all commands in that folder share."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from crawler.errors import CrawleryError
from crawler.runtime.embedded import monitor
from crawler.runtime.embedded.redis_binary import check_can_read, find_redis
from crawler.runtime.settings import Settings

_POLL_SECONDS = 0.01


def make_state_folder(state: Path) -> None:
    try:
        if not state.is_dir():
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(state.iterdir()):
            (state / ".gitignore").write_text("*\n")
    except OSError as error:
        raise CrawleryError(
            f"cannot use {state} as the state folder: {error.strerror}; name another with --state"
        ) from None


class EmbeddedRedis:
    """Keeps the folder's Redis running until `close`. The last user to close waits for Redis to end."""

    def __init__(self, settings: Settings) -> None:
        self._state, self._socket = settings.state, settings.socket
        self._monitor: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._replace_dead_monitors, daemon=True)
        make_state_folder(self._state)
        if self._socket.parent != self._state:
            _make_private_folder(self._socket.parent)
        try:
            # Workers inherit this lock, so that Redis outlives a killed command until they have committed.
            self.lock = monitor.open_lock(self._state / monitor.USERS_LOCK)
        except OSError as error:
            raise CrawleryError(
                f"cannot use {error.filename}: {error.strerror}; name another --state"
            ) from None
        try:
            # This polls, since a blocking call would hold up every greenlet.
            while not monitor.try_lock(self.lock, fcntl.LOCK_SH):
                time.sleep(_POLL_SECONDS)
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise
        self._thread.start()

    def _ensure_monitor(self) -> None:
        if (self._monitor and self._monitor.poll() is None) or self._has_monitor():
            return
        check_can_read(program := find_redis(), self._state)
        self._monitor = subprocess.Popen(
            [sys.executable, "-I", "-S", monitor.__file__, program, self._state, self._socket],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            umask=0o077,
            start_new_session=True,
        )

    def _wait_until_ready(self) -> None:
        self._ensure_monitor()
        # Redis answers with an error while it loads its data, and with an integer afterwards.
        while not monitor.send_command(str(self._socket), b"DBSIZE").startswith(b":"):
            if self._monitor and self._monitor.poll():
                log = self._state / "redis.log"
                last_lines = log.read_text(errors="replace").strip().splitlines()[-3:] if log.exists() else []
                raise CrawleryError(
                    "\n  ".join([f"the embedded Redis did not start; {log} ends:", *last_lines])
                )
            time.sleep(_POLL_SECONDS)
            self._ensure_monitor()

    def _replace_dead_monitors(self) -> None:
        while not self._closed.wait(0.5):
            with suppress(OSError, CrawleryError):
                self._ensure_monitor()

    def close(self) -> None:
        self._closed.set()
        if self._thread.is_alive():
            self._thread.join()
            # If the monitor has just been killed, nothing else would end Redis.
            with suppress(OSError, CrawleryError):
                self._ensure_monitor()
        os.close(self.lock)
        with suppress(OSError):
            while not self._has_users() and self._has_monitor():
                time.sleep(_POLL_SECONDS)
            if self._monitor and not self._has_users():
                self._monitor.wait()
        if self._monitor and self._monitor.poll() is None:
            # The monitor carries on for other commands. Waiting for it keeps it from becoming a zombie.
            threading.Thread(target=self._monitor.wait, daemon=True).start()

    def _has_users(self) -> bool:
        """Users hold the lock shared. A monitor that is stopping Redis holds it exclusively."""
        path = self._state / monitor.USERS_LOCK
        return monitor.is_locked(path) and not monitor.is_locked(path, fcntl.LOCK_SH)

    def _has_monitor(self) -> bool:
        return monitor.is_locked(self._state / monitor.MONITOR_LOCK)


def _make_private_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise CrawleryError(
            f"{folder} is needed for Redis's socket, but is not private to you; "
            "remove it, or use a --state folder with a short, plain path"
        )
