"""Starting several workers at once: a launcher process does their imports once, and then forks them.

    supervisor ── orders ──► launcher (tasks/celery_worker.py) ── forks ──► workers
               ◄─ reports ── then the reaper (reaper.py), which is their parent

A launcher that gets one order becomes that worker itself. This module imports little, so that a command
can start a launcher before its own imports.
"""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from signal import SIGKILL
from typing import Any, NamedTuple

from crawler.runtime.supervision.processes import PACKAGES_FOLDER, start_python

# On macOS, the system's own libraries may not be used after a fork.
MAY_FORK = sys.platform == "linux"
# An order begins with the length of its JSON, in this many bytes.
LENGTH_BYTES = 4

_SCRIPT = str(PACKAGES_FOLDER / "tasks" / "celery_worker.py")
_launched_ahead: list["Launcher"] = []


class Order(NamedTuple):
    """What one worker needs to start."""

    # The fields of its `WorkerEnvironment`.
    environment: dict[str, Any]
    # The variables that tell it where the servers are.
    variables: dict[str, str]
    queue: str
    pool_size: int
    log_level: str
    # The descriptors that it inherits: its end of the supervisor's socket, its page table, and any locks.
    files: Sequence[int]


class Launcher:
    def __init__(self, pool: str) -> None:
        self._socket, other_end = socket.socketpair()
        with other_end:
            # The word "worker" makes the processes easy to find in `ps`.
            arguments = [_SCRIPT, "worker", pool, str(other_end.fileno())]
            self._process = start_python(arguments, {}, [other_end.fileno()])
        self._workers: list[LaunchedProcess] = []
        self._unread = b""
        self._lock = threading.Lock()

    def order(self, order: Order) -> "LaunchedProcess":
        """The caller may close the order's files as soon as this returns."""
        text = json.dumps(order._asdict()).encode()
        # If the launcher has died, each of its workers ends with its exit code.
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [len(text).to_bytes(LENGTH_BYTES)], list(order.files))
            self._socket.sendall(text)
        self._workers.append(worker := LaunchedProcess(self))
        return worker

    def start(self) -> None:
        """Call this after the last order. It does not wait for the workers to start."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        self._socket.setblocking(False)
        if len(self._workers) == 1:
            self._workers[0].pid = self._process.pid

    def read_reports(self) -> None:
        with self._lock:
            own_code = self._process.poll()
            with suppress(OSError):
                while data := self._socket.recv(65536):
                    self._unread += data
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                kind, position, value = line.split()
                worker = self._workers[int(position)]
                if kind == b"pid":
                    worker.pid = int(value)
                else:
                    worker.code = int(value)
            if own_code is not None:
                self._end_orphans(own_code)
            if all(worker.code is not None for worker in self._workers):
                self._process.wait()
                self._socket.close()

    def _end_orphans(self, own_code: int) -> None:
        """Without their parent, nothing would tell how these workers end, so they are replaced now."""
        for worker in self._workers:
            if worker.code is None:
                if worker.pid and worker.pid != self._process.pid:
                    _kill(worker.pid)
                worker.code = own_code

    def kill(self, worker: "LaunchedProcess") -> None:
        self.read_reports()
        if worker.code is not None:
            return
        if worker.pid in (None, self._process.pid):
            self._process.kill()
        else:
            _kill(worker.pid)

    def discard(self) -> None:
        """End a launcher that has not been told to start."""
        self._process.kill()
        self._process.wait()
        self._socket.close()


def _kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, SIGKILL)


class LaunchedProcess:
    """One worker's process, with those methods of `subprocess.Popen` that a supervisor needs."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        # This is None until the worker has been forked.
        self.pid: int | None = None
        # The exit code, which is None until the worker has ended.
        self.code: int | None = None

    def poll(self) -> int | None:
        self._launcher.read_reports()
        return self.code

    def kill(self) -> None:
        self._launcher.kill(self)

    def wait(self) -> None:
        while self.poll() is None:
            time.sleep(0.002)


@contextmanager
def launching(pool: str) -> Iterator[Callable[[Order], LaunchedProcess]]:
    """Gives a function that orders a worker. The orders may differ only in their names and files.

    All the workers start when the `with` ends. After an error, none does.
    """
    launchers: list[Launcher] = []

    def order_worker(order: Order) -> LaunchedProcess:
        if not (launchers and MAY_FORK):
            launchers.append(
                _launched_ahead.pop() if pool == "gevent" and _launched_ahead else Launcher(pool)
            )
        return launchers[-1].order(order)

    try:
        yield order_worker
    except BaseException:
        for launcher in launchers:
            launcher.discard()
        raise
    for launcher in launchers:
        launcher.start()


@contextmanager
def launching_ahead() -> Iterator[None]:
    """Have a launcher do its imports while this process does its own, for the workers that it will start."""
    # If no process can be started now, the supervisor will meet and report that.
    with suppress(OSError):
        _launched_ahead.append(Launcher("gevent"))
    try:
        yield
    finally:
        discard_unused_launcher()


def discard_unused_launcher() -> None:
    with suppress(IndexError):
        _launched_ahead.pop().discard()
