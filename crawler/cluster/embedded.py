"""The Redis that lives in a state folder, which all commands there share."""

import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from crawler.cluster import keeper
from crawler.cluster.redis_binary import find_redis
from crawler.cluster.settings import Settings
from crawler.errors import CrawleryError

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
    """Keeps the folder's Redis running until `close`. The last to close waits until it has ended."""

    def __init__(self, settings: Settings) -> None:
        self._state, self._socket = settings.state, settings.socket
        self._keeper: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._replace_dead_keepers, daemon=True)
        make_state_folder(self._state)
        _make_private_folder(self._socket.parent, self._state)
        try:
            # Workers inherit this, so that Redis outlives a killed command until they have committed.
            self.lock = keeper.open_lock(self._state / "users.lock")
        except OSError as error:
            raise CrawleryError(
                f"cannot use {error.filename}: {error.strerror}; name another --state"
            ) from None
        try:
            # Polled, since a blocking call would hold up every greenlet.
            while not _try_to_share(self.lock):
                time.sleep(_POLL_SECONDS)
            self._wait_until_ready()
        except BaseException:
            self.close()
            raise
        self._watcher.start()

    def _ensure_keeper(self) -> None:
        if (self._keeper and self._keeper.poll() is None) or keeper.is_held(self._state / "keeper.lock"):
            return
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, find_redis(), self._state, self._socket],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            umask=0o077,
            start_new_session=True,
        )

    def _wait_until_ready(self) -> None:
        self._ensure_keeper()
        while not self._answers():
            if self._keeper and self._keeper.poll():
                log = self._state / "redis.log"
                said = log.read_text(errors="replace").strip().splitlines()[-3:] if log.exists() else []
                raise CrawleryError("\n  ".join([f"the embedded Redis did not start; {log} ends:", *said]))
            time.sleep(_POLL_SECONDS)
            self._ensure_keeper()

    def _answers(self) -> bool:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(self._socket))
            connection.sendall(b"DBSIZE\r\n")
            # While it loads its data, the answer is an error.
            return connection.recv(64).startswith(b":")
        return False

    def _replace_dead_keepers(self) -> None:
        while not self._closed.wait(0.5):
            with suppress(OSError, CrawleryError):
                self._ensure_keeper()

    def close(self) -> None:
        if self._closed.is_set():
            return
        self._closed.set()
        if self._watcher.is_alive():
            self._watcher.join()
            # If the keeper has just been killed, nothing else would end Redis.
            with suppress(OSError, CrawleryError):
                self._ensure_keeper()
        os.close(self.lock)
        with suppress(OSError):
            while not self._has_users() and keeper.is_held(self._state / "keeper.lock"):
                time.sleep(_POLL_SECONDS)
            if self._keeper and not self._has_users():
                self._keeper.wait()
        if self._keeper and self._keeper.poll() is None:
            # It goes on serving others; reap it when it ends.
            threading.Thread(target=self._keeper.wait, daemon=True).start()

    def _has_users(self) -> bool:
        """True if the lock is shared: it cannot be had whole, yet can be joined."""
        if not keeper.is_held(self._state / "users.lock"):
            return False
        lock = keeper.open_lock(self._state / "users.lock")
        try:
            return _try_to_share(lock)
        finally:
            os.close(lock)


def _try_to_share(lock: int) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False


def _make_private_folder(folder: Path, state: Path) -> None:
    if folder == state:
        return
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise CrawleryError(
            f"{folder} is needed for Redis's socket, but is not private to you; "
            "remove it, or use a --state folder with a short, plain path"
        )
