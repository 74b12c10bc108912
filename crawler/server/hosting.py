"""All that `serve` and `mcp` keep running: the backend, its upkeep, the workers, and the HTTP server."""

import gc
import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from crawler.errors import CrawleryError
from crawler.runtime.cluster import Cluster
from crawler.runtime.dashboards.ports import explaining_listen_errors
from crawler.runtime.logs import log_to_stderr
from crawler.runtime.settings import Settings, WorkerOptions
from crawler.runtime.supervision.job_process import JobProcess
from crawler.runtime.supervision.supervisor import Supervisor
from crawler.service.call_warnings import collect_if_in_call
from crawler.service.callers.backend import Backend
from crawler.service.callers.upkeep import upkeep

# At a shutdown, calls that are under way get this long. A stream of events would never end by itself.
_GRACE_SECONDS = 5
# This is longer than proxies and clients keep an idle connection, so none of them finds one just closed.
_KEEP_ALIVE_SECONDS = 125


@contextmanager
def hosted(
    settings: Settings, options: dict[str, Any], workers: WorkerOptions
) -> Iterator[tuple[Backend, Supervisor]]:
    """Leaving this without an error lets the pages in flight finish."""
    log_to_stderr(workers.log_level, workers.log_json)
    # The service's remarks on what it is doing are for someone at a terminal.
    logging.getLogger("crawler.service").setLevel(logging.NOTSET)
    with ExitStack() as stack:
        backend = stack.enter_context(Backend(settings, options, workers))
        logging.root.handlers[0].addFilter(collect_if_in_call)
        workers = replace(workers, spiders=tuple(backend.spider_folders))
        # The supervisor has its own connections, since it waits for Redis for as long as it takes.
        supervisor = Supervisor(stack.enter_context(Cluster(settings)), workers)
        stack.enter_context(closing(supervisor))
        folders = [str(folder) for folder in workers.spiders]
        with closing(JobProcess(settings, folders, workers.log_level, workers.log_json)), upkeep(backend):
            yield backend, supervisor
        supervisor.shut_down()


def listen(address: str, port: int) -> socket.socket:
    with explaining_listen_errors(address, port):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        listener = socket.create_server((address, port), family=family, backlog=2048)
    # Connections inherit this. Without it, the body of each response would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """The server runs in a thread, which leaves signals to the command."""
    config = uvicorn.Config(
        app,
        log_config=None,
        # The link that signs in has the key in its query.
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise CrawleryError("the server could not start; its own message is above")
            time.sleep(0.01)
        # A full collection would otherwise go through all that has been imported, and hold up every call.
        gc.freeze()
        yield
    finally:
        server.should_exit = True
        thread.join(_GRACE_SECONDS + 2)
