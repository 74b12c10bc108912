"""The script that becomes a supervisor's workers; crawler/runtime/supervision/launcher.py has the other side.

It does the imports once, and forks a worker for each order. `celery worker` would also spend a third of a
second on loading Celery's other commands.

usage: celery_worker.py worker POOL SOCKET
"""

import _socket
import gc
import os
import posix
import signal
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from crawler.runtime.supervision.launcher import Order

# Every worker needs these modules, and they can be imported before its settings are known.
_SHARED_MODULES = (
    "celery.apps.worker",
    "celery.worker.consumer",
    "celery.worker.strategy",
    "kombu.transport.redis",
    "crawler.engine.worker.engine",
    "crawler.engine.worker.drain",
    "crawler.service.finishing",
    "crawler.engine.worker.parser_imports",
)
_MOST_FILES_IN_ORDER = 3


def main(pool: str, supervisor_socket: int) -> int:
    # Imports leave almost no garbage, so collecting would only slow the start. The runtime enables it again.
    gc.disable()
    if pool == "gevent":
        _patch_for_gevent()
    _import_shared_modules(pool)
    if not (orders := _read_orders(supervisor_socket)):
        return 0
    # The app is configured as it is imported, by variables that all the orders have in common.
    _set_variables(orders[0])
    import_module("tasks.runtime")
    order = orders[0] if len(orders) == 1 else _fork(orders, supervisor_socket)
    _close_all([supervisor_socket])
    _set_variables(order)
    return _run(pool, order)


def _patch_for_gevent() -> None:
    """This must come before any import of a module that uses sockets or threads."""
    from gevent import monkey

    # gevent would read every installed package's list of plugins twice for each module that it patches.
    entry_points, installed = metadata.entry_points, cache(metadata.entry_points)
    metadata.entry_points = lambda **wanted: installed().select(**wanted)  # type: ignore[assignment]
    try:
        monkey.patch_all()
    finally:
        metadata.entry_points = entry_points


def _import_shared_modules(pool: str) -> None:
    from crawler import feature_list
    from crawler.runtime.machine import raise_open_files_limit

    # The HTTP client reads the limit as it is imported.
    raise_open_files_limit()
    for name in _SHARED_MODULES:
        import_module(name)
    if pool == "gevent":
        feature_list.modules_of("page_hooks")


def _read_orders(descriptor: int) -> list["Order"]:
    import json
    import socket

    from crawler.runtime.supervision.launcher import LENGTH_BYTES, Order

    # A socket of gevent's would start its event loop, which the workers must not share.
    connection: Any = _socket.socket(fileno=descriptor)
    orders: list[Order] = []
    while True:
        length, files, _, _ = socket.recv_fds(connection, LENGTH_BYTES, _MOST_FILES_IN_ORDER)
        if not length:
            connection.detach()
            return orders
        fields = json.loads(connection.recv(int.from_bytes(length), socket.MSG_WAITALL))
        # The files have other numbers in this process.
        orders.append(Order(**fields | {"files": files}))


def _set_variables(order: "Order") -> None:
    from crawler.runtime.settings import PARENT_SOCKET_VARIABLE, WorkerEnvironment

    parent_socket, page_table = order.files[:2]
    os.environ.update(order.variables)
    os.environ.update(replace(WorkerEnvironment(**order.environment), page_table=page_table).variables())
    os.environ[PARENT_SOCKET_VARIABLE] = str(parent_socket)


def _fork(orders: list["Order"], supervisor_socket: int) -> "Order":
    """This returns only in a worker, with that worker's order."""
    # If this signal is ignored, as some service managers leave it, the system tells no one how a child ends.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pids = []
    for position, order in enumerate(orders):
        # gevent's own `fork` would watch the child, which is the reaper's job.
        if not (pid := posix.fork()):
            os.setsid()
            for later in orders[position + 1 :]:
                _close_all(later.files)
            if gevent := sys.modules.get("gevent"):
                gevent.reinit()
            return order
        pids.append(pid)
        _close_all(order.files)
        with suppress(OSError):
            os.write(supervisor_socket, b"pid %d %d\n" % (position, pid))
    return _become_reaper(pids, supervisor_socket)


def _become_reaper(pids: list[int], supervisor_socket: int) -> NoReturn:
    from crawler.runtime.supervision import reaper

    # A service manager may send these to every process, and the workers must then get their time to finish.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    arguments = map(str, (supervisor_socket, *pids))
    os.execv(sys.executable, [sys.executable, "-I", "-S", reaper.__file__, *arguments])


def _close_all(files: Iterable[int]) -> None:
    # gevent's own `close` may put this off until its event loop runs.
    for descriptor in files:
        posix.close(descriptor)


def _run(pool: str, order: "Order") -> int:
    from celery.exceptions import SecurityWarning

    from crawler.runtime.machine import fit_to_open_files
    from tasks import app
    from tasks.celery_internals import run_worker

    name = order.environment["name"]
    # Forked workers have the same command line. On Linux, `ps` and `top` can show this in its place.
    with suppress(OSError), open("/proc/self/comm", "w") as shown_name:
        shown_name.write(name.partition("@")[0])
    # Celery warns the root user about pickle, which we never accept, and suggests a flag that we lack.
    warnings.filterwarnings("ignore", category=SecurityWarning)
    pool_size = fit_to_open_files(order.pool_size)
    return run_worker(app, pool, pool_size, name, order.queue, order.log_level)


if __name__ == "__main__":
    sys.exit(main(sys.argv[2], int(sys.argv[3])))
