"""The process that keeps a state folder's Redis running for as long as any command uses it.

It is run as a script, and imports nothing of Crawlery's, so that it starts at once and stays small.
Three file locks say who is alive, since the system lets go of a lock however its holder dies:

    users.lock    shared by every command and worker that needs Redis
    keeper.lock   held by the one keeper
    redis.lock    held by Redis itself, which may have outlived an earlier keeper
"""

import fcntl
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.02
_FAILED_STARTS = 3


def open_lock(path: Path) -> int:
    return os.open(path, os.O_CREAT | os.O_RDWR, 0o600)


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def is_held(path: Path) -> bool:
    descriptor = open_lock(path)
    try:
        return not try_lock(descriptor)
    finally:
        os.close(descriptor)


def _start(program: str, state: Path, socket_path: str) -> "subprocess.Popen[bytes] | None":
    """Start Redis, unless it is running."""
    lock = open_lock(state / "redis.lock")
    try:
        if not try_lock(lock):
            return None
        settings = {
            "port": "0",
            "unixsocket": socket_path,
            "unixsocketperm": "700",
            "appendonly": "yes",
            # Plain commands can be read by Redis and Valkey alike; their snapshots cannot.
            "aof-use-rdb-preamble": "no",
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        arguments = [word for name, value in settings.items() for word in (f"--{name}", value)]
        with (state / "redis.log").open("wb") as log:
            return subprocess.Popen([program, *arguments], cwd=state, stdout=log, stderr=log, pass_fds=[lock])
    finally:
        os.close(lock)


def _shut_down(socket_path: str) -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        connection.connect(socket_path)
        connection.sendall(b"SHUTDOWN\r\n")
        connection.recv(1)


def keep(program: str, state: Path, socket_path: str) -> int:
    if not try_lock(open_lock(state / "keeper.lock")):
        return 0
    users, server, failed_starts = open_lock(state / "users.lock"), None, 0
    # Once this lock is ours, a new command waits until we are gone, and then starts a keeper of its own.
    while not try_lock(users):
        if server is None or server.poll() is not None:
            failed_starts = failed_starts + 1 if server and server.returncode > 0 else 0
            if failed_starts >= _FAILED_STARTS:
                return 1
            server = _start(program, state, socket_path)
        time.sleep(_POLL_SECONDS)
    if server:
        server.terminate()
        server.wait()
    while state.exists() and is_held(state / "redis.lock"):
        _shut_down(socket_path)
        time.sleep(_POLL_SECONDS)
    return 0


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1], Path(sys.argv[2]), sys.argv[3]))
