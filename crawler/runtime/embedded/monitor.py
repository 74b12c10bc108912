"""The monitor: a process that keeps a state folder's Redis running for as long as any command uses it.

It runs as a script and imports nothing of Crawlery's, so that it starts at once and stays small.
Three advisory file locks show who is alive, since the system releases a lock however its holder dies.
"""

import fcntl
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

# Every command and worker that needs Redis holds a shared lock on this file.
USERS_LOCK = "users.lock"
# The one monitor holds this lock.
MONITOR_LOCK = "keeper.lock"
# Redis itself holds this lock, and may have outlived an earlier monitor.
_REDIS_LOCK = "redis.lock"

_POLL_SECONDS = 0.02
_MAX_FAILED_STARTS = 3


def open_lock(path: Path) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR, 0o600)


def try_lock(descriptor: int, mode: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_locked(path: Path, mode: int = fcntl.LOCK_EX) -> bool:
    """Whether another holder prevents a lock of this mode."""
    descriptor = open_lock(path)
    try:
        return not try_lock(descriptor, mode)
    finally:
        os.close(descriptor)


def _start_redis(program: str, state: Path, socket_path: str) -> "subprocess.Popen[bytes] | None":
    """Start Redis, unless it is running."""
    lock = open_lock(state / _REDIS_LOCK)
    try:
        if not try_lock(lock):
            return None
        settings = {
            "port": "0",
            "unixsocket": socket_path,
            "unixsocketperm": "700",
            "appendonly": "yes",
            # Redis and Valkey can read each other's logs of commands, but not each other's snapshots.
            "aof-use-rdb-preamble": "no",
            "save": "",
            "maxmemory-policy": "noeviction",
            # Neighbours in a queue share most of their text. This compresses all but the ends of a list.
            "list-compress-depth": "1",
        }
        arguments = [word for name, value in settings.items() for word in (f"--{name}", value)]
        with (state / "redis.log").open("wb") as log:
            return subprocess.Popen([program, *arguments], cwd=state, stdout=log, stderr=log, pass_fds=[lock])
    finally:
        os.close(lock)


def send_command(socket_path: str, command: bytes) -> bytes:
    """Return the start of Redis's reply, or nothing if Redis cannot be reached."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        connection.connect(socket_path)
        connection.sendall(command + b"\r\n")
        return connection.recv(64)
    return b""


def main(program: str, state: Path, socket_path: str) -> int:
    if not try_lock(open_lock(state / MONITOR_LOCK)):
        return 0
    users_lock, server, failed_starts = open_lock(state / USERS_LOCK), None, 0
    # The exclusive lock succeeds when the last user has gone. A new command then waits until this process
    # has ended, and starts another monitor.
    while not try_lock(users_lock):
        if server is None or server.poll() is not None:
            failed_starts = failed_starts + 1 if server and server.returncode > 0 else 0
            if failed_starts >= _MAX_FAILED_STARTS:
                return 1
            server = _start_redis(program, state, socket_path)
        time.sleep(_POLL_SECONDS)
    if server:
        # Redis acts on the command at once, and on the signal only at its next tick. While it starts, it may
        # not hear the command.
        send_command(socket_path, b"SHUTDOWN")
        server.terminate()
        server.wait()
    # A Redis that an earlier monitor started is not our child, so it is stopped through its socket.
    while state.exists() and is_locked(state / _REDIS_LOCK):
        send_command(socket_path, b"SHUTDOWN")
        time.sleep(_POLL_SECONDS)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3]))
